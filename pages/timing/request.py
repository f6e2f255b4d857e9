"""One request from start to end. Every figure comes from the one request that is drawn."""

from inference.analyses import timing
from pages.timing.figures import timeline
from ui.components import widgets as w
from ui.components.worked_examples import measured_note
from ui.state.page_visit import Slide, Visit
from viz.numbers import digits, milliseconds, plural

LENGTH = 6  # tokens


def _parts(events: list[tuple[str, float]]) -> list[float]:
    """Seconds as printed, so that they add up: tokenize, prefill, one draw, all the rest."""
    seconds = [each for _, each in events]
    return [round(part, 4) for part in (*seconds[:3], sum(seconds[3:]))]


def show(visit: Visit) -> Slide:
    found, taken = visit.measure(visit.run.rewound(0), timing.requests, LENGTH)
    totals = [sum(_parts(found.events(repeat))) for repeat in range(len(found.generations))]
    middle = totals.index(sorted(totals)[len(totals) // 2])
    events, tokens = found.events(middle), found.generations[middle].tokens
    tokenize, prefill, sample, rest = _parts(events)
    n_prompt, later = visit.outline.n_prompt, len(tokens) - 1
    first = milliseconds(tokenize + prefill + sample)
    between = milliseconds(rest / later) if later else None

    to_first = w.sums(
        ("Tokenize the prompt", milliseconds(tokenize)),
        (f"Prefill, {plural(n_prompt, 'token')}", milliseconds(prefill)),
        ("Sample one token", milliseconds(sample)),
        (w.strong("Time to first token"), first),
        colour="stream",
    )
    after = w.sums(
        (f"Decode and sample {later} more", milliseconds(rest)),
        (w.strong("Time between tokens"), between or "none"),
        colour="generated",
    )
    picture = w.columns(
        "1fr 320px",
        w.stack(
            w.row(
                w.heading("One request", "and its reply:"), w.chips(tokens, "small", "generated")
            ),
            w.target("passes", w.chart(timeline(events), "The timeline of one request")),
            measured_note(taken),
        ),
        w.panel(
            f"This request: {milliseconds(totals[middle])}",
            w.target("first-token", to_first),
            w.target("between-tokens", after),
            w.note(f"Per token of the prompt, prefill takes {milliseconds(prefill / n_prompt)}."),
            w.note(
                f"It ran {len(totals)} times on this {visit.info.device.upper()}, and took from"
                f" {milliseconds(min(totals))} to {milliseconds(max(totals))}. The page shows the"
                " middle one."
                if len(totals) > 1
                else "Other visitors were asking too, so it ran only once, without a warm-up."
            ),
        ),
    )
    finding = w.say(
        "The first token comes after ",
        w.strong(first, "stream"),
        (". After that, a token comes every ", w.strong(between, "generated"), " on average.")
        if between
        else ". It ends the reply, so there is no decode pass.",
    )
    facts = {
        "total": milliseconds(totals[middle]),
        "reply_tokens": plural(len(tokens), "token"),
        "prompt_tokens": plural(n_prompt, "token"),
        "first_token": first,
        "prefill": milliseconds(prefill),
        "per_prompt_token": milliseconds(prefill / n_prompt),
        "between_tokens": f"Here it is {between} on average."
        if between
        else "This reply ended with its first token.",
        "weights": f"{digits(found.weight_bytes / 1e6, 3)} MB",
    }
    lede = (
        "A request has two phases. The prefill reads the whole prompt in one pass and gives the"
        " first token. Each later token needs a decode pass."
    )
    return Slide(lede, picture, finding, [], facts)
