"""Run a prompt through the model, and print or save what it computes."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inference import (
    Draw,
    InputError,
    Walk,
    Workbench,
)
from inference.analyses.expected import Answer, expected_answer
from inference.analyses.logits import candidates
from inference.analyses.quantization import stored_bytes
from inference.analyses.stopwatch import Stopwatch
from inference.analyses.timed_generation import timed_generation
from inference.base.arrays import Array, largest, to_numpy
from inference.decoding import generation, sampler
from inference.decoding.decoder import Decoder
from inference.decoding.speculation import Drafter, Round
from inference.session.speculating import DRAFT_LENGTH, check_length, drafter_for, reported, tally
from tokenwalk.cli import options, run_options
from viz.numbers import digits, plural


def add_arguments(parser: argparse.ArgumentParser) -> None:
    run_options.add_arguments(parser)
    options.add_device(parser)
    options.add_limits(parser)
    add = parser.add_argument
    add("--no-cache", action="store_true", help="compute the whole text again at every step")
    add("--draft", metavar="M|lookup", help="speculate: a smaller model guesses, or the text does")
    add(
        "--draft-tokens",
        type=options.positive,
        metavar="N",
        help=f"guesses per pass of the model (default {DRAFT_LENGTH})",
    )
    add("--expect", metavar="TEXT", help="how likely the model finds this answer to the prompt")
    add("--tensors", metavar="OUT.safetensors", help="save every recorded tensor")
    add("--json", action="store_true")


@dataclass
class _Work:
    """A generation, and what it took."""

    end: Walk
    first_logits: Array  # after the prompt
    seconds: list[float]  # by pass
    positions: int
    cache_bytes: int
    counts: dict[str, int] = field(default_factory=dict)  # of speculation


def run(arguments: argparse.Namespace) -> int:
    length = arguments.draft_tokens or DRAFT_LENGTH
    check_length(length)
    if arguments.draft is None and arguments.draft_tokens:
        raise InputError("--draft-tokens needs --draft, which says who guesses.")
    if arguments.draft is not None and arguments.no_cache:
        raise InputError("--draft cannot go with --no-cache: speculation rolls the cache back.")
    start = Workbench(
        arguments.device, arguments.token_limit, arguments.dtype, backend=arguments.backend
    ).open(run_options.run_from(arguments))
    expected = None if arguments.expect is None else expected_answer(start, -1, arguments.expect)
    end, result = _generate(start, not arguments.no_cache, arguments.draft, length)
    if expected:
        result |= {"expected_ids": list(expected.ids), "expected_probability": expected.probability}
    if arguments.tensors is not None:
        from inference.session.tensor_file import write_tensors

        fed = end.ids[:-1] if end.run.draws else end.ids
        write_tensors(end.trace_of(fed), Path(arguments.tensors).expanduser())
    print(json.dumps(result, indent=2) if arguments.json else _for_people(end, result, expected))
    return 0


def _generate(
    start: Walk, use_cache: bool, draft: str | None, length: int
) -> tuple[Walk, dict[str, Any]]:
    prompt = start.ids
    for token, _ in start.run.sampling.logit_bias:
        sampler.check_token(token, start.info.vocab_size)
    generation.allowed_next(start)  # a bad schema is refused even if nothing is generated
    drafter = None if draft is None else drafter_for(start, draft)
    if generation.stop_reason(start):
        work = _prefill_only(start, use_cache)
        work.counts = {"target_passes": 1, "drafted": 0, "accepted": 0} if drafter else {}
    else:
        work = _speculating(start, drafter, length) if drafter else _one_by_one(start, use_cache)
    end, first = work.end, work.first_logits
    result = {
        "model": start.info.name,
        "device": start.info.device,
        "backend": start.info.backend,
        "prompt_ids": list(map(int, prompt)),
        "next": [
            {"id": c.token.id, "text": c.token.text, "probability": c.probability}
            for c in candidates(start, first, largest(first, 10))
        ],
        "generated_ids": list(end.run.generated_ids),
        "text": generation.output_text(end),
        "stop_reason": generation.stop_reason(end),
        "positions_computed": work.positions,
        "kv_cache_bytes": work.cache_bytes,
        "prefill_seconds": work.seconds[0],
        "decode_seconds": float(sum(work.seconds[1:])),
        **work.counts,
    }
    if start.run.edits.weights:
        result["quantized_bytes"] = stored_bytes(start)
    return end, result


def _prefill_only(start: Walk, use_cache: bool) -> _Work:
    decoder = Decoder.fresh(start.model, start.run.edits)
    seconds = Stopwatch(start).seconds(lambda: decoder.read(start.ids))
    first, cache_bytes = to_numpy(decoder.trace.logits()), decoder.trace.cache.nbytes * use_cache
    return _Work(start, first, [seconds], sum(decoder.positions), cache_bytes)


def _one_by_one(start: Walk, use_cache: bool) -> _Work:
    first: list[Array] = []
    timed = timed_generation(
        start, Stopwatch(start), use_cache, lambda x: None if first else first.append(x)
    )
    end = start.but(draws=tuple(Draw(token.id) for token in timed.tokens))
    return _Work(end, first[0], list(timed.model_seconds), sum(timed.positions), timed.cache_bytes)


def _speculating(start: Walk, drafter: Drafter, length: int) -> _Work:
    """The first pass reads the prompt and checks the first guesses. Times include the drafter's."""

    def marked() -> Iterator[Round[Walk]]:
        for each in reported(start, target, drafter, length):
            marks.append(watch.mark())
            yield each

    target, watch = Decoder.fresh(start.model, start.run.edits), Stopwatch(start)
    marks = [watch.mark()]
    done = tally(start, marked())
    return _Work(
        start.but(draws=start.run.draws + done.draws),
        to_numpy(target.trace.logits(len(start.ids) - 1)),
        watch.laps(marks),
        sum(target.positions),
        target.trace.cache.nbytes,
        {"target_passes": done.target_passes, "drafted": done.drafted, "accepted": done.accepted},
    )


def _for_people(end: Walk, result: dict[str, Any], expected: Answer | None) -> str:
    prompt = end.tokenizer.tokens(result["prompt_ids"])
    lines = [
        f"{result['model']} on {result['device'].upper()}",
        f"\nPrompt ({plural(len(prompt), 'token')})",
        "  " + " ".join(token.label for token in prompt),
        "\nLikeliest next tokens",
    ]
    for entry in result["next"]:
        label = end.tokenizer.token(entry["id"]).label
        lines.append(f"  {entry['probability']:7.2%}  {entry['id']:>6}  {label}")
    if expected:
        lines.append(f"\nExpected answer: {digits(100 * expected.probability, 3)}% as a whole")
        for step in expected.steps:
            label = f"{step.token.label}  (rank {step.rank:,})"
            lines.append(f"  {step.probability:7.2%}  {step.token.id:>6}  {label}")
    if result["generated_ids"]:
        count, reason = len(result["generated_ids"]), result["stop_reason"]
        lines += [f"\nOutput ({plural(count, 'token')}, ended by {reason})", result["text"]]
    lines.append(
        f"\n{result['positions_computed']:,} positions computed, "
        f"KV cache {result['kv_cache_bytes']:,} bytes, prefill {result['prefill_seconds']:.3f} s, "
        f"decode {result['decode_seconds']:.3f} s"
    )
    if "quantized_bytes" in result:
        size, weights = result["quantized_bytes"], end.run.edits.weights
        lines.append(f"The blocks' matrices take {size:,} bytes as {weights} (calculated)")
    if "target_passes" in result:
        lines.append(
            f"Passes of the target model: {result['target_passes']:,}. Guesses accepted:"
            f" {result['accepted']:,} of {result['drafted']:,}"
        )
    return "\n".join(lines)
