"""The analyses behind the why page, against transformers and autograd."""

import json

import numpy as np
import pytest
import torch

import tokenwalk
from inference import Draw, Edits, InputError, Message, Run, Sampling
from inference.analyses.causes import passages_of, race, without_words, words_of
from inference.analyses.comparison import compare
from inference.analyses.expected import answers, expected_answer, rank_of_answer
from inference.analyses.repetition import Repeat, find_repeat, repetition
from inference.analyses.training import train, worked_gradient
from inference.base import progress
from tests.support import BARKING, GPT2, SMOL, close
from tests.tiny_models import FAMILIES
from tokenwalk.cli import main

AUSTRALIA, BRAZIL = "The largest city in Australia is", "The capital of Brazil is the city of"


def logits_of(model, ids):
    return model(torch.tensor([list(ids)])).logits[0]


@pytest.mark.parametrize("kind", FAMILIES)
def test_probabilities_parts_and_words_on_every_family(open_run, family, reference, kind):
    walk, theirs = open_run(family(kind), BARKING), reference(family(kind))
    found = answers(walk, -1, " at the moon")
    ids, fork = found.expected.ids, found.fork
    rows = logits_of(theirs, walk.ids + ids)[len(walk.ids) - 1 : -1]
    wanted = rows.log_softmax(-1)[range(3), ids]
    close(np.log([step.probability for step in found.expected.steps]), wanted, 2e-3)
    assert found.expected.probability == pytest.approx(float(wanted.double().sum().exp()), 5e-3, 0)
    assert found.given.ids[0] == fork.rival == rows[0].argmax()

    result, row = race(walk, fork), rows[0]
    if cap := FAMILIES[kind].get("final_logit_softcapping"):
        row = (row.double() / cap).atanh() * cap
    parts = result.parts
    total = parts.embedding + parts.heads.sum() + parts.ffns.sum() + parts.biases
    close(total, row[fork.expected] - row[fork.rival], 5e-3)
    close(result.layers[-1].lead, rows[0, fork.expected] - rows[0, fork.rival], 2e-3)

    spans = tuple(words_of(walk.tokens))[::3]
    for span, without in zip(spans, without_words(walk, fork, spans, ""), strict=True):
        row = logits_of(theirs, walk.ids[: span.start] + walk.ids[span.stop :])[-1]
        close(without.lead, row[fork.expected] - row[fork.rival], 2e-3)


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_gradient_and_the_steps_equal_autograds(open_run, family, reference, kind):
    walk, theirs = open_run(family(kind), BARKING), reference(family(kind))
    untouched, found = walk.model.unembedding.weight.clone(), train(walk, "")
    copy = theirs.lm_head.weight.clone().requires_grad_()
    # The hook leaves a tied embedding table as it is.
    hook = theirs.lm_head.register_forward_hook(lambda _, taken, __: taken[0] @ copy.T)
    ids, losses, gradients = torch.tensor(walk.ids), [], []
    try:
        for _ in range(3):
            loss = torch.nn.functional.cross_entropy(logits_of(theirs, walk.ids)[:-1], ids[1:])
            losses.append(loss.item())
            gradients += torch.autograd.grad(loss, copy)
            copy.data -= found.rate * gradients[-1]
    finally:
        hook.remove()
    close(found.losses[:3], losses, 2e-3)
    assert (np.diff(found.losses) < 0).all()
    for token in (walk.ids[2], 1234):
        wanted = gradients[0][token]
        close(worked_gradient(walk, "", token).gradient, wanted, 2e-3 * float(wanted.abs().max()))
    assert torch.equal(walk.model.unembedding.weight, untouched)


@pytest.mark.parametrize(
    ("prompt", "typed", "text", "probability"),
    [
        (AUSTRALIA, "Sydney", " Sydney", 0.1643),
        (AUSTRALIA, " Sydney", " Sydney", 0.1643),
        (BRAZIL, "Bras", " Bras", 0.15),
        ("47 + 38 = ", "85", "85", 0.0159),
        ("47 + 38 =", "85", " 85", 0.0148),
        ("The Eiffel Tower is in Paris", ", France", ", France", None),
        ("The capital of Brazil is Bras", "ília", "ília", None),
        ("47+38=", "85", "85", None),
    ],
)
def test_the_leading_space_is_minded(open_run, prompt, typed, text, probability):
    found = expected_answer(open_run(SMOL, prompt), -1, typed)
    assert found.text == text
    close(found.probability, probability or found.probability, 1e-4)


def test_an_answer_in_a_chat_starts_without_a_space(open_run, tiny):
    chat = open_run(tiny, messages=(Message("user", "Which city?"),))
    assert expected_answer(chat, -1, "Sydney").text == "Sydney"


def test_the_model_the_sampler_or_the_visitor_chose(open_run):
    def cause(token, random=0.5):
        (given,) = open_run().tokenizer.encode(token)
        walk = open_run(SMOL, AUSTRALIA, draws=(Draw(given, random=random),))
        return answers(walk, -2, "Sydney").cause

    assert [cause(x) for x in (" Canberra", " often", " Sydney")] == ["model", "sampler", ""]
    assert cause(" often", None) == "forced"


def test_the_answers_part_at_their_first_different_token(open_run):
    found = answers(open_run(SMOL, BRAZIL), -1, "Rio Branco")
    assert open_run().tokenizer.text(found.fork.shared) == " Rio"
    assert [x.token.text for x in found.at_fork] == [" Br", " de"]


def test_the_rank_of_a_whole_answer_equals_a_count(open_run, reference):
    walk, theirs = open_run(SMOL, "47 + 38 = "), reference(SMOL)
    answer, first = expected_answer(walk, -1, "85"), logits_of(theirs, walk.ids)[-1].softmax(-1)
    starts = (first > answer.probability).nonzero()[:, 0].tolist()
    second = theirs(torch.tensor([[*walk.ids, x] for x in starts])).logits[:, -1].softmax(-1)
    ahead = int((first[starts, None] * second > answer.probability * 1.001).sum())
    assert rank_of_answer(walk, -1, answer.ids) == (ahead + 1, True)


def test_without_the_mask_an_answer_does_not_see_itself(open_run, tiny):
    walk = open_run(tiny, BARKING, edits=Edits(no_mask=True))
    alone, longer = (expected_answer(walk, -1, x).steps[0] for x in (" at", " at the moon"))
    assert alone == longer


def test_words_are_whole_and_a_long_text_is_tested_in_passages(open_run, tiny):
    walk = open_run(tiny, "<|im_start|>The Eiffel Tower,\n猫🙂 1889")
    texts = [walk.tokenizer.text(walk.ids[x.start : x.stop]) for x in words_of(walk.tokens)]
    assert texts == ["The", " Eiffel", " Tower", ",", "猫", "🙂", "1889"]
    words = [range(at, at + 1) for at in range(200)]
    assert len(passages_of(words)) <= 64
    assert [word for passage in passages_of(words) for word in passage] == words


def test_a_replaced_word_is_the_other_text_and_each_can_be_stopped(open_run, tiny, reference):
    walk, reports = open_run(tiny, BARKING), []
    fork = answers(walk, -1, " at").fork
    with progress.listening(lambda doing, _: reports.append(doing)):
        found, *_ = without_words(walk, fork, tuple(words_of(walk.tokens))[1:], "cat")
    row = logits_of(reference(tiny), walk.with_prompt(BARKING.replace("dog", "cat")).ids)[-1]
    close(found.lead, row[fork.expected] - row[fork.rival], 1e-3)
    assert reports.count("Running the text without each word") == 7


def test_two_vocabularies_are_compared_by_text(open_run, reference):
    found = compare(open_run(GPT2, BRAZIL), Run(SMOL, BRAZIL), "Bras")
    at = [token.text for token in found.tokens].index(" Rio")
    for name, side in zip((SMOL, GPT2), found.sides, strict=True):
        walk = open_run(name, BRAZIL)
        chances = logits_of(reference(name), walk.ids)[-1].softmax(-1)
        rio, bras = walk.tokenizer.encode(" Rio Bras")
        close([side.probabilities[at], side.expected.probability], chances[[rio, bras]], 1e-4)
    assert found.mover == at
    one, other = (
        side.continuation[fork].text
        for side, fork in zip(found.sides, found.first_differences, strict=True)
    )
    assert one != other
    assert min(found.first_differences) > 0


def test_runs_that_differ_by_an_edit_part_no_earlier_than_its_layer(open_run, tiny):
    plain = Run(tiny, BARKING)
    found = compare(open_run(tiny, BARKING, edits=Edits(scaled=((1, "ffn", 0.0),))), plain, "")
    assert found.first_unequal_layer == 1
    assert found.parting_layer >= 1
    same = compare(open_run(tiny, BARKING), plain, "")
    assert (same.mover, same.first_differences, same.first_unequal_layer) == (None, None, None)


@pytest.mark.parametrize(
    ("text", "n_prompt", "found"),
    [
        ("xyabcabcabc", 2, Repeat(2, 3, 11)),
        ("xyabcabcabcab", 2, Repeat(2, 3, 13)),
        ("xyabcabcabc", 8, None),  # the prompt repeats, and the model has hardly begun
        ("x1000", 1, None),
        ("xaaaaaaaa", 1, Repeat(1, 1, 9)),
        ("xabcdefgabcdef", 1, None),
        ("xbaaaaaaabaaaaaaa", 1, Repeat(1, 8, 17)),
        ("aaaaaaaaa", 1, Repeat(1, 1, 9)),  # nothing predicts the first token
    ],
)
def test_a_loop_is_found(text, n_prompt, found):
    assert find_repeat(text.encode(), n_prompt) == found


def test_a_loop_grows_likelier_through_the_induction_head(open_run, reference):
    walk = open_run(SMOL, "I went to the shop and I bought", sampling=Sampling(seed=1))
    found = repetition(walk)
    causes, ids = found.causes, [token.id for token in found.tokens]
    theirs = reference(SMOL)(torch.tensor([ids]), output_attentions=True)
    at = [causes.repeat.round(i)[causes.followed] for i in range(len(causes.chances))]
    wanted = [theirs.logits[0, x - 1].softmax(-1)[ids[x]] for x in at]
    close(causes.chances[:, causes.followed], wanted, 1e-3)
    assert wanted == sorted(wanted)
    assert causes.penalized[-1] < wanted[-1] / 2
    last, period = causes.repeat.round(len(at) - 1), causes.repeat.period
    weights = theirs.attentions[18][0, 6]
    copies = [weights[x - 1, range(x - period, causes.repeat.start - 1, -period)] for x in last]
    close(causes.copying[18, 6], np.mean([x.sum() for x in copies]), 1e-3)
    assert causes.copying[18, 6] > 0.5
    assert causes.remedies[0].leaves_at is not None


def test_a_false_fact_is_learned(open_run, model):
    found = train(open_run(model, "The Eiffel Tower is in the city of"), "Rome")
    assert found.watched[0].text == " Rome"
    assert found.chances[0, 0] < 0.05
    assert found.chances[-1, 0] > 0.9


def test_the_command_and_the_api_rate_an_answer_alike(tiny, reference, capsys):
    options = ["--model", tiny, "--device", "cpu", "--expect", "at the moon", "--temperature", "0"]
    assert main(["trace", BARKING, *options, "--max-new-tokens", "2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    walk = tokenwalk.load(tiny, device="cpu").run(BARKING)
    found, ids = walk.expect("at the moon"), result["expected_ids"]
    rows = logits_of(reference(tiny), walk.ids + ids)[-4:-1].double().softmax(-1)
    assert (found.ids, found.tokens["text"].tolist()) == (ids, [" at", " the", " moon"])
    for probability in (found.probability, result["expected_probability"]):
        assert probability == pytest.approx(float(rows[range(3), ids].prod()), 2e-3, 0)
    assert main(["trace", BARKING, *options]) == 0
    assert "Expected answer" in capsys.readouterr().out
    for text, cause in (("", "is empty"), (" a" * 300, "a run holds 300"), (5, "a string")):
        with pytest.raises(InputError, match=cause):
            walk.expect(text)
