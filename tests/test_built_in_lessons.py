"""Every step of every built-in lesson opens, and its answer is one that we know independently."""

import json
import re

import pytest

from tests.support import GPT2, SMOL
from tests.test_lesson_files import LESSONS
from ui.lessons import player
from ui.lessons.moves import LEAVE
from ui.state.texts.library import Library
from viz.markup import Go

COURSE = Library(LESSONS, set()).chapters("course")
FIRST, LAST = LESSONS[COURSE[0]], LESSONS[COURSE[-1]]
# Known without the probes: published, calculated by hand, or counted with tokenizer.json.
# A pair is (SmolLM2, GPT-2).
TRUTHS = {
    "next_token": "window",
    "next_percent": "9.55%",
    "most_attended": "dog",
    "The raffle": "85.7",
    "The raffle at temperature 0.5": "85.7",
    "The raffle with top-k 2": "75",
    "Real logits": "18",  # from transformers' logits
    "Valid JSON": "7",  # t, tr, true, f, fa, fal, false
    "“Tokens are words”": "9",
    "Pieces of text": "13",
    "template_tokens": "30",  # apply_chat_template gives 34 tokens, and the question has 4
    "“A bright cell is the explanation”": "no",  # from transformers, with the head cut out
    "Did that head matter?": "no",
    # transformers' replies have 21, 8, 7, 9, 16 and 9 tokens, and three requests run at a time.
    "continuous_passes": "26",  # the last one runs in passes 18 to 26
    "reserved_waste_percent": "33.4",  # 1 − 2,611 ÷ (70 × 56) slots
    "contexts_differ": "yes",
    "earlier_rows_change": "no",
    "shift_changes_scores": ("no", "yes"),
    "logits_are_random": "no",
    "temperature_reorders": "no",
    "order_matters": "yes",
    "rereads_earlier_turns": "yes",
    "vectors_cached": "2",
    "cache_changes_text": "no",
    "later_steps_read_more": "yes",
    "costlier_tokens": "output",
    "induction_layer": ("18", "5"),  # GPT-2's strongest induction heads are 5.1 and 5.5
    "positions_without_cache": "270",
    "kv_bytes_per_token": ("46,080", "72 KiB"),
    "llama_sequence_gib": "1 GiB",
    "llama_batch_on_h100": "64 sequences",
    "llama_tokens_per_second": "195.5",
    "“Quantization makes no difference”": "yes",
    "block_first_integer": "-2",  # −0.0913 ÷ (−0.326 ÷ −8) = −2.24
    "fewest_bits": "5",
    "tokens_per_checking_pass": "3.36",
    "llama_70b_gpus": "4",
    "llama_70b_dollars_per_million": "$1.18",  # 17.06 ms per step of 32 tokens, at $8 per hour
    "small_qwen_bottleneck": "ffn",
    "small_qwen_weights_gain": "3.19",  # 1 ÷ (0.084 + 0.916 ÷ 4)
    "large_qwen_bottleneck": "attention",
    "large_qwen_cache_gain": "1.64",  # 1 ÷ (0.478 + 0.522 ÷ 4)
}
# The order in which the course introduces its terms. Each is bold where it is explained.
TERMS = re.split(
    ", ",
    "prompt, token, probability, forward pass, embedding, layer, attention, feed-forward network,"
    " weights, training, transformer, vocabulary, tokenizer, cosine similarity, query, key, value,"
    " head, projection, dot product, KV head, RoPE, causal mask, attention weights, neuron,"
    " activation, logit lens, residual stream, unembedding, logits, sampler, seed, temperature,"
    " greedy decoding, top-k, top-p, loss, hallucination, chat template, stop token, prefill,"
    " decode, KV cache, time to first token, GPU",
)


def words(screen):
    return screen.all("lesson")[0].children[2]


def onward(screen):
    button = screen.all("lesson")[0].children[3].children[-1]
    return screen.go(Go(**json.loads(button.attributes["data-go"])))


def check_card(screen, step):
    where = (step.title, screen.messages)
    assert (screen.path, screen.messages) == (step.path, []), where
    assert not re.search(r"[{}]|\]\(|\*\*|\bNone\b(?! of)", words(screen).text), where
    terms = [n for n in words(screen).descendants() if "data-term" in n.attributes]
    is_open = bool(screen.all("no-definitions"))  # they could answer the question
    assert all(("aria-description" in n.attributes) != is_open for n in terms), where
    assert not step.target or screen.has_part(step.target), where


def answered(screen, step, model):
    """A wrong answer must be marked wrong, and the right one right."""
    if step.is_written:
        return screen.follow({"given": "Because."})
    right = step.correct or TRUTHS.get(step.title, TRUTHS.get(step.probe))
    assert right, f"TRUTHS has no answer to “{step.title}”"
    right = right[model == GPT2] if isinstance(right, tuple) else right
    wrong = screen.follow({"given": next((x for x in step.options if x != right), "-77")})
    assert words(wrong).text.startswith("Not quite"), step.title
    screen = screen.follow({"given": right})
    assert words(screen).text.startswith("Right"), (step.title, words(screen).text)
    return screen


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model"),
    [
        *((name, SMOL) for name in LESSONS if name not in ("course", "class-3")),
        pytest.param("class-3", SMOL, marks=pytest.mark.large),  # it quantizes in every width
        ("homework", GPT2),
    ],
    ids=lambda value: value.rpartition("/")[2],
)
def test_every_step_opens_and_is_marked(screens, short_measurements, name, model):
    lesson = LESSONS[name]
    screen = screens("glossary", model=model).go(player.start(name, lesson))
    for step in lesson.steps:
        check_card(screen, step)
        assert bool(screen.all("asking")) == (bool(step.question) and not step.shows_page)
        if step.question and lesson.hides_marks:
            screen = screen.click(step.options[step.correct])
            continue
        if step.question:
            screen = answered(screen, step, model)
            check_card(screen, step)
        if step.task:
            assert not screen.all("then"), step.title
            check_card(screen := screen.click(step.task), step)
            assert screen.all("then"), step.title
        screen = onward(screen)
    assert screen.params["lesson"] == (lesson.next or name)
    assert lesson.next or f"done {len(lesson.steps)} of the {len(lesson.steps)}" in screen.finding


@pytest.mark.slow
def test_the_first_quiz_reveals_nothing_and_the_last_shows_the_gain(screens):
    screen = screens("").click("Start the course")
    assert screen.params["lesson"] == COURSE[1]
    screen = screen.click("Take a quiz first")
    for index, step in FIRST.questions.items():
        assert not [n for n in words(screen).descendants() if n.attributes.get("class") == "option"]
        wrong = next(key for key in step.options if key != step.correct)
        screen = screen.click(step.options[step.correct if index < 2 else wrong])
    assert "You got 2 of 9 right" in words(screen).text
    for path, button in {"lessons": "Continue", "": "Continue the course"}.items():
        assert screens(path, screen.personal).click(button).params["lesson"] == COURSE[1]
    for index, step in LAST.questions.items():
        link = {"lesson": COURSE[-1], "given_for": index, "given": step.correct}
        screen = screens("glossary", screen.personal, **link)
    assert screens("lessons", screen.personal).finding == (
        "You got 2 of 9 right before the course, and 9 of 9 after it: a gain of 7."
    )


def test_the_last_quiz_asks_new_cases_and_every_wrong_choice_elsewhere_is_explained():
    first, last = ({x.question for x in quiz.questions.values()} for quiz in (FIRST, LAST))
    assert (len(first), len(last), first & last, LAST.hides_marks) == (9, 9, set(), True)
    assert all(any(step.task for step in LESSONS[name].steps) for name in COURSE[1:-1])
    for lesson in (x for x in LESSONS.values() if not x.hides_marks):
        assert all(x.reasons.keys() == x.options.keys() for x in lesson.steps if x.correct)


@pytest.mark.parametrize("term", TERMS)
def test_the_course_explains_a_term_in_the_step_that_first_uses_it(term):
    steps = [step for name in COURSE[1:] for step in LESSONS[name].steps]
    texts = (
        " ".join([x.text, x.then, x.question, *x.options.values(), *x.reasons.values()])
        for x in steps
    )
    first = next(text for text in texts if re.search(rf"(?i)\b{term}s?\b", text))
    assert re.search(rf"(?i)\b{term}", " ".join(re.findall(r"\*\*(.+?)\*\*", first))), first


def test_every_step_of_a_class_has_notes():
    classes = [lesson for name, lesson in LESSONS.items() if name.startswith("class-")]
    assert len(classes) == 3
    assert all(step.notes for lesson in classes for step in lesson.steps)


@pytest.mark.slow
def test_the_front_page_leads_back_into_a_course_that_was_left(screens):
    left = screens("").click("Start the course").go(LEAVE)
    assert screens("", left.personal, **left.params).all("way-in")
