"""Speculative decoding gives the target's own tokens, or its own distribution."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from inference import Edits, InputError, Run, Sampling, Workbench
from inference.analyses.generation import next_draws
from inference.base.errors import ConsentNeededError
from inference.decoding.drafters import after_match
from inference.decoding.speculation import Guess, certain, distribution, rounds
from inference.loading.hub import ModelFiles
from inference.session.speculating import drafter_for, speculative_draws, target_for
from inference.sizing.speculation import speed_up, tokens_per_pass
from tests.support import GPT2, SMOL, close
from tests.tiny_models import FAMILIES, tiny_model
from tokenwalk import cli

GREEDY = Sampling(temperature=0)
REPEATING = "one two three four one two three four one two"


def ids_of(draws):
    return [draw.token for draw in draws]


@pytest.mark.parametrize(
    ("acceptance", "length", "tokens"),
    [(0.6, 2, 1.96), (0.7, 3, 2.53), (0.8, 4, 3.36), (0.8, 5, 3.69), (0.9, 10, 6.86), (1, 4, 5)],
)
def test_the_formula_gives_the_published_values(acceptance, length, tokens):
    close(tokens_per_pass(acceptance, length), tokens, 0.005)
    close(speed_up(acceptance, length, 0.25), tokens / (length / 4 + 1), 0.005)


def test_lookup_takes_the_longest_match_and_then_the_latest():
    assert after_match([1, 2, 3, 9, 5, 3, 8, 1, 2, 3]) == 3
    assert after_match([3, 9, 3, 8, 3]) == 3
    assert (after_match([1, 2, 3]), after_match([1]), after_match([1, 1])) == (None, None, 1)


@pytest.mark.parametrize("kind", FAMILIES)
def test_greedy_output_is_the_targets_own_wherever_the_cache_is_rolled_back(bench, family, kind):
    sampling = replace(GREEDY, repetition_penalty=1.5)
    walk = bench.open(Run(family(kind), REPEATING, sampling=sampling, max_new_tokens=16))
    wanted = ids_of(next_draws(walk.afresh(), 16))
    right_guesses = iter([2, 0, 4, 3, 1, 0])

    def drafter(walk, count, _):
        tokens, right = wanted[len(walk.run.draws) :][:count], next(right_guesses)
        tokens = [token if i != right else token + 1 for i, token in enumerate(tokens)]
        return [Guess(token, certain(token, walk.info.vocab_size)) for token in tokens]

    target = target_for(walk)
    done = list(rounds(walk, target, drafter, 4))
    assert list(done[-1].walk.run.generated_ids) == wanted
    assert [each.n_accepted for each in done] == [2, 0, 4, 3, 1, 0]
    fresh = done[-1].walk.afresh().trace_of(done[-1].walk.ids[:-1])
    assert target.trace.ids == fresh.ids
    layer = walk.info.cached_layers[-1]
    close(target.trace.keys(layer), fresh.keys(layer), 1e-3)
    assert ids_of(next_draws(walk, 16)) == wanted  # the stored traces are unharmed


def test_a_model_that_drafts_for_itself_is_always_right_and_limits_hold(bench, tiny, family):
    walk = bench.open(Run(tiny, sampling=GREEDY))
    wanted = ids_of(next_draws(walk, 12))
    done = speculative_draws(walk, 12, tiny)
    assert (ids_of(done.draws), done.target_passes, done.drafted, done.accepted) == (
        wanted,
        3,
        9,
        9,
    )
    assert ids_of(speculative_draws(walk, 12, family("qwen3_5_text")).draws) == wanted
    assert ids_of(speculative_draws(walk.but(window=8), 12, tiny).draws) == wanted[:3]
    stopping = walk.but(stop_strings=(walk.tokenizer.text(wanted[1:3]),))
    assert ids_of(speculative_draws(stopping, 12, tiny).draws) == ids_of(next_draws(stopping, 12))
    assert speculative_draws(walk, 0).draws == ()
    edited = walk.but(prompt="A", edits=Edits(((1, 1),), cache_bits=8, weights="q4_0"))
    assert ids_of(speculative_draws(edited, 6, tiny).draws) == ids_of(next_draws(edited, 6))


class Memory:
    """Stands in for a `Decoder`, and computes the logits of each text only once."""

    def __init__(self, walk):
        self.walk, self.known = walk, {}

    def last_logits(self, ids, count):
        texts = [tuple(ids[: len(ids) - back]) for back in reversed(range(count))]
        self.known |= {x: self.walk.next_logits(x) for x in texts if x not in self.known}
        return np.stack([self.known[text] for text in texts])

    def roll_back(self, _):
        """It has no cache."""


def exact_chances(model, walk, allowed):
    """Of each pair of next tokens, by transformers' model and its own sampler."""
    settings = walk.run.sampling
    steps = transformers.LogitsProcessorList(
        [
            transformers.RepetitionPenaltyLogitsProcessor(settings.repetition_penalty),
            transformers.PrefixConstrainedLogitsProcessor(lambda _, ids: allowed(ids.tolist()), 1),
            transformers.TemperatureLogitsWarper(settings.temperature),
            transformers.TopKLogitsWarper(settings.top_k),
            transformers.TopPLogitsWarper(settings.top_p),
        ]
    )

    def after(*more):
        ids = torch.tensor([walk.ids + more])
        p = steps(ids, model(ids).logits[:, -1])[0].softmax(-1)
        return {token: float(p[token]) for token in p.nonzero()[:, 0].tolist()}

    return {(a, b): p * q for a, p in after().items() for b, q in after(a).items()}


@pytest.mark.slow
@pytest.mark.parametrize("case", ["lookup", "model", "schema"])
def test_sampled_output_has_the_targets_distribution(
    bench, tiny, family, reference, case, monkeypatch
):
    def remembered(walk, logits):
        if (key := (walk.ids, float(logits[0]))) not in known:
            known[key] = distribution(walk, logits)
        return known[key]

    for module in ("speculation", "drafters"):
        monkeypatch.setattr(f"inference.decoding.{module}.distribution", remembered)
    tokenizer, count, known = bench.tokenizer(tiny), 500, {}
    digits = [tokenizer.encode(digit)[0] for digit in "123"]
    settings = Sampling(temperature=4.0, top_k=3, top_p=0.95, repetition_penalty=1.3)
    if case == "schema":
        schema = {"enum": [a * 100 + b * 10 for a in (1, 2, 3) for b in (1, 2, 3)]}
        settings = replace(settings, schema=json.dumps(schema))
    else:
        settings = replace(settings, logit_bias=tuple((token, 200.0) for token in digits))
        settings = replace(settings, repetition_penalty=1.0)
    walk = bench.open(Run(tiny, "2 3121 3", sampling=settings, max_new_tokens=3))
    drafter = drafter_for(walk, "lookup" if case == "lookup" else family("gpt2"))
    if case != "lookup":
        drafter = replace(drafter, model=Memory(walk.but(model=family("gpt2"))))
    target, seen, verdicts = Memory(walk), Counter(), Counter()
    for seed in range(count):
        seeded = walk.but(sampling=replace(settings, seed=seed))
        vars(seeded).update(prompt_ids=walk.prompt_ids)
        for done in rounds(seeded, target, drafter, 2):
            verdicts.update(bool(check.accepted) for check in done.checks)
            if len(done.walk.run.draws) >= 2:
                seen[done.walk.run.generated_ids[:2]] += 1
                break
    wanted = exact_chances(reference(tiny), walk, lambda _: digits)
    assert seen.keys() <= wanted.keys()
    assert min(verdicts[True], verdicts[False]) > count / 10
    chi_squared = sum((seen[pair] - count * p) ** 2 / (count * p) for pair, p in wanted.items())
    assert chi_squared < 26.1  # passed 999 times in 1,000, with at most 8 degrees of freedom


def test_a_drafter_may_have_a_few_tokens_more_or_fewer(bench, tiny, tmp_path):
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(tiny)
    tokenizer.add_tokens([f"<new{i}>" for i in range(12)])
    larger = tiny_model(tmp_path, tokenizer, "llama", vocab_size=len(tokenizer))
    for target, drafter in ((larger, tiny), (tiny, larger)):
        walk = bench.open(Run(target, "One<new11> two", sampling=Sampling(temperature=0)))
        done, ids = speculative_draws(walk, 6, drafter), list(walk.ids)
        assert done.drafted > 0
        for draw in done.draws:
            assert draw.token == walk.next_logits(ids).argmax()
            ids.append(draw.token)


def test_what_cannot_work_is_refused_by_name(bench, tiny, tmp_path):
    walk = bench.open(Run(tiny))
    other = tiny_model(tmp_path, bench.tokenizer(GPT2).wrapped, "llama")
    with pytest.raises(InputError, match=r"vocabulary is different.*For example, 0 is"):
        speculative_draws(walk, 4, other)
    with pytest.raises(InputError, match="needs the causal mask"):
        speculative_draws(walk.but(edits=Edits(no_mask=True)), 4)
    with pytest.raises(InputError, match="draft length must be 1 to 64"):
        speculative_draws(walk, 4, draft_length=0)
    with pytest.raises(ConsentNeededError):
        speculative_draws(walk, 4, "someone/never-opened")


def test_a_drafter_and_its_target_do_not_push_each_other_out(tiny, family):
    bench = Workbench("cpu")
    bench._models._budget = 0  # only the newest stays
    walk = bench.open(Run(tiny))
    speculative_draws(walk, 3, family("gpt2"))
    drafter = bench.drafter(family("gpt2"))
    assert bench.loaded(tiny).model is walk.model
    assert bench.drafter(family("gpt2")) is drafter


def test_trace_drafts_and_counts(tiny, capsys):
    def trace(*more):
        words = ["trace", REPEATING, "--model", tiny, "--temperature", "0", "--json", *more]
        status = cli.main([*words, "--max-new-tokens", "9"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    plain, drafted = trace(), trace("--draft", tiny, "--draft-tokens", "2")
    assert [drafted[key] for key in ("target_passes", "drafted", "accepted")] == [3, 6, 6]
    for key in ("generated_ids", "text", "stop_reason", "positions_computed", "kv_cache_bytes"):
        assert drafted[key] == plain[key]
    close(
        [x["probability"] for x in drafted["next"]], [x["probability"] for x in plain["next"]], 1e-5
    )
    assert "target_passes" not in plain
    assert "--no-cache" in trace("--draft", "lookup", "--no-cache")
    assert "needs --draft" in trace("--draft-tokens", "2")


@pytest.mark.slow
def test_lookup_copies_a_text_in_few_passes(bench):
    line = "The keeper climbs the stairs of the old tower and lights the lamp at the top.\n"
    walk = bench.open(Run(SMOL, line * 2 + "The keeper", sampling=GREEDY))
    done = speculative_draws(walk, 15)
    assert ids_of(done.draws) == ids_of(next_draws(walk, 15))
    assert done.target_passes == 3


@pytest.mark.large
def test_smollm2_135m_drafts_for_360m():
    large, bench = "HuggingFaceTB/SmolLM2-360M-Instruct", Workbench("cpu")
    ModelFiles(large).weights()
    walk = bench.open(Run(large, "def add(a, b):\n    return", sampling=GREEDY))
    done = speculative_draws(walk, 20, SMOL)
    assert ids_of(done.draws) == ids_of(next_draws(walk, 20))
    assert done.target_passes < 14
