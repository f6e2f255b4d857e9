"""What the teacher and the students may ask of the room, and what each is shown."""

import base64
import gzip
import json
import time
from functools import partial

import pytest

from inference import InputError
from pages import PAGES
from tests.rooms import run
from tests.support import AWKWARD, SMOL, Screen
from ui.classroom import actions, students, votes
from ui.classroom.connections import Connection
from ui.classroom.participant import Participant, Request
from ui.classroom.records import Ballot, HandIn, Student, View, Vote
from ui.classroom.room import Room
from ui.classroom.stores import open_store
from ui.classroom.views import state_for
from ui.host.lead_screen import GAP, own_card, shared_screen
from ui.host.room_socket import visit_of
from ui.state.invitation import Invitation
from ui.state.launch import Launch
from ui.state.link import write_query
from ui.state.texts.lesson_files import load_lessons
from viz.wire import to_json

EIFFEL = "The Eiffel Tower is in the city of"


@pytest.fixture
def room(tmp_path):
    return Room(open_store(f"sqlite:///{tmp_path / 'room'}"), Launch(join_code="code"))


@pytest.fixture
def enter(room, screens):
    return lambda name: Participant(
        room, name, name == "teacher", partial(visit_of, screens.site, name)
    )


def ask(who, do, **fields):
    result = run(actions.carry_out(who, Request({"do": do, **fields})))
    run(who.room.refresh())
    return result


def cast(who, given):
    ask(who, "vote", vote=who.room.vote.id, round=who.room.vote.round, given=given)


def advance(teacher, round, stage):
    ask(teacher, "advance", vote=teacher.room.vote.id, round=round, stage=stage)


def seen(who):
    return state_for(who)["screen"].text


@pytest.mark.parametrize("action", actions.TEACHERS)
def test_no_student_can_do_what_the_teacher_may(room, enter, action):
    ask(enter("teacher"), "ask", question="Why?")
    before = dict(room.revisions)
    with pytest.raises(InputError, match="Only the teacher"):
        ask(enter("ann"), action, page="ffn", question="Mine", is_teacher=True, person="bo")
    run(room.refresh())
    assert room.revisions == before


def test_a_student_is_shown_no_panel_no_other_name_and_no_answer_before_its_time(enter):
    teacher, ann, bo = map(enter, ("teacher", "ann", "bo"))
    ask(bo, "report", personal={"student": "Bo"})
    ask(ann, "report", panel="students")
    ask(teacher, "ask", question="And next?", right="model", params={"prompt": EIFFEL})
    cast(bo, "Lyon")
    advance(teacher, 1, "revealed")  # not before the votes are shown
    assert not any(
        x in to_json(state_for(each)) for x in ("Paris", "Lyon", "Bo") for each in (ann, teacher)
    )
    advance(teacher, 1, "shown")
    assert ("Lyon" in seen(teacher), "Paris" in to_json(state_for(ann))) == (True, False)
    advance(teacher, 1, "revealed")
    assert "The model's answer is ·Paris." in seen(ann)


def test_the_models_answer_is_transformers_own(bench, expected, enter, room):
    tokenizer = bench.tokenizer(SMOL).wrapped
    best = tokenizer.decode(expected(SMOL, tokenizer.encode(EIFFEL)).logits[0, -1].argmax())
    choices = {"0": "Rome", "1": "", "2": best.strip().upper()}
    ask(
        enter("teacher"),
        "ask",
        question="?",
        choices=choices,
        right="model",
        params={"prompt": EIFFEL},
    )
    assert room.vote.options[room.vote.truth] == best.strip().upper()


def test_each_student_votes_once_a_round_and_only_while_it_is_open(room, enter):
    teacher, ann = enter("teacher"), enter("ann")
    ask(teacher, "ask", question="Which?", choices={"0": "This", "1": "That"}, right="choice 2")
    with pytest.raises(InputError, match="not one of this question's choices"):
        cast(ann, "choice 3")
    cast(ann, "choice 1")
    for who, cause in ((enter("ann"), "already voted"), (teacher, "Only a student")):
        with pytest.raises(InputError, match=cause):
            cast(who, "choice 2")
    advance(teacher, 1, "shown")
    with pytest.raises(InputError, match="is over"):
        cast(enter("bo"), "choice 2")
    advance(teacher, 2, "open")
    advance(teacher, 1, "shown")  # a click that came late
    cast(ann, "choice 2")
    assert votes.rounds(room.vote, room.all(Ballot)) == [["choice 1"], ["choice 2"]]
    ask(teacher, "end vote")
    assert (room.vote, room.all(Ballot)) == (None, {})


def test_every_marked_question_of_a_class_opens_as_a_vote(room, enter, screens):
    lesson = load_lessons(None, set(screens.site.pages))["class-1"]
    for index, step in lesson.questions.items():
        params = step.params | {"lesson": "class-1", "lesson_step": str(index)}
        ask(enter("teacher"), "ask", params=params)
        vote = room.vote
        assert votes.is_right(vote, vote.truth if vote.options else votes.answer(vote))
        assert not set("{}[]*") & set(vote.question + vote.context + vote.reason)


def rows_of(given, **fields):
    rows = votes.tally(Vote("id", "How many tokens?", **fields), [given])
    return [(row.label, *row.counts, row.is_right) for row in rows]


def test_typed_answers_that_mean_the_same_share_a_row():
    words = ["mat", " Mat", "mat", "bed", *"uvwxyz"]
    rows = rows_of(words, probe="next_token", truth="·bed")
    assert rows[:2] == [("mat", 3, False), ("bed", 1, True)]
    assert rows[-1] == ("Other answers", 2, False)
    numbers = ["1,024", "1024 tokens", "9", "1 024"]
    assert rows_of(numbers, probe="token_count", truth=9) == [("9", 1, True), ("1,024", 3, False)]


def test_many_numbers_fall_into_ranges_that_a_wild_guess_does_not_stretch():
    rows = rows_of([*map(str, range(1, 40)), "1e300"], probe="token_count", truth=9)
    assert [row[:2] for row in rows] == [
        ("below 10", 9),
        ("10 to below 20", 10),
        ("20 to below 30", 10),
        ("30 or more", 11),
    ]


def test_the_rooms_view_carries_no_code_and_nothing_personal(room, enter):
    params = {"prompt": AWKWARD * 80, "layer": "2"}
    own = {"teacher": "secret", "join": "code", "invite": "1", "present": "1", "student": "T"}
    ask(enter("teacher"), "lead", lead="one", page="ffn", params=params | own)
    ask(enter("teacher"), "move", lead="an old tab's", page="rope")
    assert state_for(enter("ann"))["lead"] == {"id": "one", "page": "ffn", "params": params}
    assert room.lead.query.startswith("packed=")


def test_who_has_been_on_one_step_for_long_is_pointed_out(room, enter, screens, monkeypatch):
    ann, teacher = enter("ann"), enter("teacher")
    screen = screens("", {"student": "Ann"}, lesson="tour", lesson_step=0)
    ask(ann, "report", params=screen.params, personal=screen.personal)
    ask(teacher, "report", panel="students")
    monkeypatch.setattr("ui.classroom.students.present", lambda _: {"ann": False})
    assert " min " not in seen(teacher)
    monkeypatch.setattr("time.time", lambda: room.all(Student)["ann"].since + 7 * 60)
    ask(ann, "report", params=screen.params, personal=screen.personal, following=True)
    assert "7 min 1. " in seen(teacher)


def test_names_and_answers_are_bounded_and_a_refusal_loses_nothing(
    room, enter, screens, monkeypatch
):
    def take_the_tour(who, name, prompt="Short"):
        screen = screens("", {"student": name}, lesson="tour", lesson_step=0, given="mat")
        personal = {k: x.replace("The cat", prompt) for k, x in screen.personal.items()}
        ask(who, "report", params=screen.params, personal=personal)
        ask(who, "hand in")

    take_the_tour(enter("ann"), "Ann")
    kept = dict(room.all(HandIn))
    monkeypatch.setattr(HandIn, "MOST", 1)
    for arguments, cause in (
        ((enter("ann"), "A" * 81), "81 characters; the limit is 80"),
        ((enter("ann"), ""), "Type your name first"),
        ((enter("ann"), "Ann", "long " * 14_000), "the limit is 65,536"),
        ((enter("bo"), "Bo"), "limit of 1 hand-ins"),
    ):
        with pytest.raises(InputError, match=cause):
            take_the_tour(*arguments)
    assert room.all(HandIn) == kept


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ("[]", "must be a JSON object"),
        ('{"do": 1}', "wrong type"),
        ('{"do": "invite", "params": {"layer": 3}}', "only texts"),
        ('{"do": "invite", "page": "/elsewhere"}', "no page called"),
        ('{"do": "ask"}', "no lesson's question"),
        ('{"do": "ask", "question": "\\ud800"}', "lone surrogate"),
        ('{"do": "ask", "question": " "}', "Type a question"),
        ('{"do": "ask", "question": "?", "choices": {"0": "One"}}', "2 to 6 choices"),
        ('{"do": "ask", "question": "?", "right": "choice 1"}', "marked as right is empty"),
    ],
)
def test_a_bad_request_gets_a_receipt_that_names_the_cause(enter, text, cause):
    sent = []

    async def send(text):
        sent.append(json.loads(text))

    run(Connection(enter("teacher"), send).answer(text))
    assert cause in sent[0]["problem"]


TOUR = {"lesson": "tour", "lesson_step": 0}


def hand_in(who, screens, name, given, personal=None):
    screen = screens("", (personal or {}) | {"student": name}, **TOUR, given=given)
    ask(who, "report", params=screen.params, personal=screen.personal)
    ask(who, "hand in")
    return screen


def answers_in(personal):
    sheets = {key: json.loads(x) for key, x in personal.items() if key.startswith("sheet-")}
    return [{step: x[0] for step, x in sheets[key]["answers"].items()} for key in sorted(sheets)]


def test_two_students_on_one_browser_keep_a_hand_in_each(room, enter, screens):
    browser, teacher = enter("laptop"), enter("teacher")
    for name, given in (("Ann", "mat"), ("Bo", "bed"), ("bo", "floor")):
        hand_in(browser, screens, name, given)
    found = {x.student: x.answers["0"][0] for x in room.all(HandIn).values()}
    assert found == {"Ann": "mat", "bo": "floor"}
    ask(teacher, "forget", person="laptop", name="bo")
    assert [x.student for x in room.all(HandIn).values()] == ["Ann"]


def test_a_file_and_a_hand_in_of_the_same_answers_are_one_row(room, enter, screens, monkeypatch):
    monkeypatch.setattr("ui.classroom.room.current", lambda: room)
    screen = hand_in(enter("ann"), screens, "Ann", "mat").follow({"lesson_step": None}, "lessons")
    file = next(x.attributes["data-text"] for x in screen.nodes if x.text == "Download my answers")
    files = [base64.b64encode(x.encode()).decode() for x in (file, file.replace("Ann", "Bo"))]
    params, teacher = {"open": "marking", "class_files": ",".join(files)}, Invitation("", "", True)
    reply = screens.site.respond(PAGES["lessons"], params, "teacher", invitation=teacher)
    table = Screen(screens, "lessons", reply).table("class")
    assert table["student"] == ("Ann", "Bo")
    for text in table["time"]:
        assert abs(time.mktime(time.strptime(text, "%Y-%m-%d %H:%M")) - time.time()) < 600


@pytest.mark.parametrize("ending", ["reveal", "end vote", "ask"])
def test_a_vote_becomes_the_answer_of_a_student_who_is_off_its_step(room, enter, screens, ending):
    teacher, ann = enter("teacher"), enter("ann")
    ask(teacher, "ask", params=screens("", **TOUR).params)
    truth = votes.answer(room.vote)
    cast(ann, truth)
    assert ask(ann, "save")["personal"] is None  # or her card would show the answer
    if ending == "reveal":
        advance(teacher, 1, "shown")
        advance(teacher, 1, "revealed")
    else:
        ask(teacher, ending, question="Another?")
    assert state_for(ann)["incoming"]
    saved = ask(ann, "save")
    assert screens("", saved["personal"], **TOUR).all("words")[0].text.startswith("Right")
    ask(ann, "save", **saved)
    assert not state_for(ann)["incoming"]


def test_work_comes_back_to_a_browser_that_has_lost_it_and_a_new_attempt_stays(enter, screens):
    ann, first = enter("ann"), screens("", {"student": "Ann"}, **TOUR, given="mat").personal
    ask(ann, "save", personal=first)
    assert ask(enter("bo"), "save", personal={"student": "Ann"})["personal"] is None
    assert ask(ann, "save")["personal"] == first
    saved = ask(ann, "save", personal=screens("", **TOUR, given="bed").personal)
    assert answers_in(saved["personal"]) == [{"0": "bed"}, {"0": "mat"}]
    assert ask(ann, "save", personal={"student": "Ann"}, token=saved["token"])["personal"] is None
    assert ask(ann, "save")["personal"] == {"student": "Ann"}


def test_a_lesson_that_came_by_link_is_in_the_list_next_time(screens):
    text = "# By link\nversion: 2\n\n## One\nopen: /tokens\nLook.\n"
    screen = screens("tokens", lesson="uploaded", lesson_step=0, lesson_text=text)
    assert any("By link" in x.text for x in screens("lessons", screen.personal).all("offer"))


def test_only_the_teacher_makes_one_student_of_two_browsers(room, enter, screens):
    teacher, old, new = map(enter, ("teacher", "old", "new"))
    ask(teacher, "ask", question="Why?")
    ask(old, "save", personal=hand_in(old, screens, "Ben", "mat").personal)
    cast(old, "because")
    ask(new, "report", personal={"student": "ben"})
    assert "Students: 1 returning" in seen(teacher)
    assert ask(new, "save", personal={"student": "ben"})["personal"] is None
    ask(teacher, "merge", students={"ben": "new"})
    assert [(x.person, len(x.hand_ins)) for x in students.entries(room)] == [("new", 1)]
    assert answers_in(ask(new, "save", personal={"student": "ben"})["personal"]) == [{"0": "mat"}]
    with pytest.raises(InputError, match="already voted"):
        cast(new, "again")
    ask(enter("another"), "report", personal={"student": "Ben"})
    ask(teacher, "keep apart", students={"ben": "another"})
    assert ("returning" in seen(teacher), len(students.entries(room))) == (False, 2)
    with pytest.raises(InputError, match="at the server itself"):
        ask(teacher, "forget room", room="any")


@pytest.mark.parametrize("given", [None, "mat"])
def test_a_followers_card_and_the_shared_screen_make_their_own_screen(screens, given):
    view = View("", write_query(screens("", **TOUR).params))
    personal = screens("", {"student": "Ann"}, **TOUR, given=given).personal
    own = json.loads(own_card(screens.site, view, "ann", personal))
    shared = json.loads(gzip.decompress(shared_screen(screens.site, view, own["layout"])))
    whole = screens("", personal, **own["asked"])
    joined = to_json(shared["screen"]).replace(to_json(GAP), to_json(own["card"]))
    assert (joined, own["personal"]) == (to_json(whole.reply.screen), whole.personal)
    assert shared_screen(screens.site, View("lessons", "")) is None
