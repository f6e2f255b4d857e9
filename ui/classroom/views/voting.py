"""A vote: on the projector, and on a student's phone."""

from collections.abc import Sequence

from ui.classroom import votes
from ui.classroom.participant import Participant, present
from ui.classroom.records import Ballot, Vote
from ui.classroom.views.controls import button, request
from ui.classroom.votes import Row
from ui.components import widgets as w
from ui.lessons.cards import ONWARD
from ui.lessons.marking import LONGEST
from viz.markup import Child, Node, el
from viz.numbers import plural

ROUNDS = ("First vote", "Second vote")
LONG_QUESTION = 110  # characters, above which the type is smaller


def vote_card(who: Participant, vote: Vote) -> Node:
    top = el(
        "div.top",
        el("span.round", "The answer" if vote.stage == "revealed" else ROUNDS[vote.round - 1]),
        button("Look at the page", request("hide vote"), data_keys="Escape"),
    )
    question = el(
        f"div.asked.{'long' * (len(vote.question) > LONG_QUESTION)}",
        el("p.context", vote.context) if vote.context else None,
        el("h2", vote.question),
    )
    return el(
        f"section.room-card.vote.{'projected' if who.is_teacher else 'handheld'}",
        top,
        question,
        _projector(who, vote) if who.is_teacher else _phone(who, vote),
        key=f"{vote.id} {vote.round}",
        role="dialog",
        aria_label="Vote",
    )


def own_votes(who: Participant, vote: Vote) -> list[str]:
    """By round, and empty where this person did not vote."""
    ballots = who.room.all(Ballot)
    found = (ballots.get(vote.ballot_key(i + 1, who.person)) for i in range(vote.round))
    return [ballot.given if ballot else "" for ballot in found]


def _projector(who: Participant, vote: Vote) -> Child:
    given = votes.rounds(vote, who.room.all(Ballot))
    if vote.stage == "open":
        body = el("div.waiting-for-votes", _options(vote), _count(len(given[-1]), who))
        finding = "Answer on your own device. Nobody sees who has voted for what."
        if vote.round == 2:
            finding = "Explain your answer to a neighbour and listen to theirs. Then vote again."
        return [body, el("p.outcome", finding), _steps(vote)]
    return [_distribution(vote, given), _outcome(vote, given), _steps(vote)]


def _options(vote: Vote) -> Node:
    if not vote.options:
        return el("p.how", f"Type {_kind(vote)} on your device.")
    letters = votes.letters(vote)
    items = [el("li", el("b.letter", letters[k]), el("span", x)) for k, x in vote.options.items()]
    return el("ol.options", items)


def _kind(vote: Vote) -> str:
    kinds = {"number": "a number", "token": "a word or a token"}
    return kinds.get(votes.as_step(vote).kind, "a short answer")


def _count(count: int, who: Participant) -> Node:
    expected = max(count, len(present(who.room)))
    words = el("div", el("b", str(count)), el("span", f"of {expected} have voted"), role="status")
    return el("div.turnout", words, style=f"--share:{count / (expected or 1):.3f}")


def _distribution(vote: Vote, given: Sequence[Sequence[str]]) -> Node:
    rows, totals = votes.tally(vote, given), [len(each) or 1 for each in given]
    shares = (
        count / total for row in rows for count, total in zip(row.counts, totals, strict=True)
    )
    longest, is_revealed = max(shares, default=0) or 1, vote.stage == "revealed"

    def line(row: Row) -> Node:
        bars = [
            el(
                f"div.share.{'earlier' * (i + 1 < len(given))}",
                el("i", style=f"--share:{count / totals[i] / longest:.3f}"),
                el("span", el("b", f"{count / totals[i]:.0%}"), f" {count}"),
                aria_label=f"{ROUNDS[i]}: {count}",
                role="img",
            )
            for i, count in enumerate(row.counts)
        ]
        is_right = is_revealed and row.is_right
        sign = el("span.sign", "✓", role="img", aria_label="right") if is_right else None
        letter = el("b.letter", row.letter) if row.letter else None
        label = el("div.label", letter, el("bdi", row.label), sign)
        return el(f"li.{'value' if is_right else 'generated'}", label, el("div.shares", bars))

    keys = [el(f"span.{'earlier' * (i == 0)}", name) for i, name in enumerate(ROUNDS)]
    return el(
        "div.distribution",
        el("div.rounds", keys) if len(given) > 1 else None,
        el(f"ol.{'crowded' * (len(rows) > 4)}", map(line, rows)),
    )


def _outcome(vote: Vote, given: Sequence[Sequence[str]]) -> Node:
    if vote.stage != "revealed" or vote.truth is None:
        votes_cast = plural(len(given[0]), "vote")
        again = f" in the first round, and {len(given[1])} in the second" if given[1:] else ""
        return el("p.outcome", f"The class gave {votes_cast}{again}.")
    shares = [sum(votes.is_right(vote, x) for x in each) / (len(each) or 1) for each in given]
    first, *second = (w.strong(f"{share:.0%}") for share in shares)
    right: Child = [first, " of the votes were right."]
    if second:
        right = [first, " were right at first, and ", second, " after the discussion."]
    return el("div.outcome", el("p", _answer(vote), " ", right), _reason(vote))


def _answer(vote: Vote) -> Child:
    whose = "The model's answer is " if vote.probe else "The answer is "
    return [whose, w.named(votes.answer(vote).rstrip(".") or ".", "value"), "."]


def _reason(vote: Vote) -> Node | None:
    return el("p.reason", vote.reason) if vote.reason else None


def _steps(vote: Vote) -> Node:
    """The last button is the usual next step, which a clicker takes."""

    def to(label: str, round: int, stage: str) -> tuple[str, str]:
        return label, request("advance", vote=vote.id, round=round, stage=stage)

    steps = [("End the vote", request("end vote"))]
    if vote.stage == "open":
        steps.append(to("Show the votes", vote.round, "shown"))
    if vote.stage == "shown" and vote.round == 1:
        steps.append(to("Discuss and vote again", 2, "open"))
    if vote.stage == "shown" and vote.truth is not None:
        steps.append(to("Show the answer", vote.round, "revealed"))
    usual = button(*steps.pop(), "loud", data_keys=ONWARD)
    return el("div.inline.vote-steps", [button(*step) for step in steps], usual)


def _phone(who: Participant, vote: Vote) -> Child:
    own = own_votes(who, vote)
    may_vote = vote.stage == "open" and not own[-1]
    last = own[-1] or ("" if may_vote else own[0])
    casting = {"vote": vote.id, "round": vote.round}
    answering: Child = _choices(vote, last, may_vote)
    if not vote.options and may_vote:
        box = el(
            "input",
            type="text",
            name="given",
            maxlength=LONGEST,
            placeholder=f"Type {_kind(vote)}",
            aria_label="Your answer",
            autocomplete="off",
            autocapitalize="none",
        )
        send = el("button.pill.loud", "Vote", type="submit")
        answering = el("form.casting", box, send, data_room=request("vote", **casting))
    elif not vote.options:
        answering = el("p.own-answer", "You said ", w.named(last), ".") if last else None
    return [answering, el("div.outcome", _word_to_student(vote, own, last), role="status")]


def _choices(vote: Vote, chosen: str, may_vote: bool) -> Node:
    def choice(key: str, letter: str) -> Node:
        is_right = vote.stage == "revealed" and key == vote.truth
        return el(
            f"button.ballot.{'value' if is_right else 'generated'}",
            el("b.letter", letter, aria_hidden="true"),
            el("span", vote.options[key]),
            el("span.sign", "✓", role="img", aria_label="right") if is_right else None,
            data_room=request("vote", vote=vote.id, round=vote.round, given=key),
            aria_pressed=str(key == chosen).lower(),
            disabled=not may_vote,
        )

    return el("div.ballots", [choice(*each) for each in votes.letters(vote).items()])


def _word_to_student(vote: Vote, own: Sequence[str], last: str) -> Child:
    if vote.stage == "revealed" and vote.truth is not None:
        verdict = ("Right. ", "value") if votes.is_right(vote, last) else ("Not quite. ", "key")
        return [el("p", w.strong(*verdict) if last else None, _answer(vote)), _reason(vote)]
    if vote.stage != "open":
        return w.say("This round is over. The votes are on the projector.")
    if own[-1]:
        return w.say(w.strong("✓ Your vote is in. ", "value"), "Wait for the others.")
    if vote.round == 2 and own[0]:
        before = vote.options.get(own[0], own[0]).rstrip(".")
        return w.say("You first said ", w.named(before), ". Discuss it, and then vote again.")
    return w.say("You have one vote. The class sees the totals, and no names.")
