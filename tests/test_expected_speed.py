"""The expected speed of a real server, a visitor's measurement, and the remedies."""

import json
import math
import statistics
from dataclasses import replace
from functools import cache

import pytest

import tokenwalk
from inference import InputError
from inference.analyses.cost import Options
from inference.sizing.calibration import FITTED, PUBLISHED, PUBLISHED_GPUS
from inference.sizing.cautions import unmeasured
from inference.sizing.count import count
from inference.sizing.known import KNOWN
from inference.sizing.layouts import best_of, layouts
from inference.sizing.measurement import Measurement, parse_time, read_benchmark
from inference.sizing.remedies import REMEDIES, gain_of, ranked
from inference.sizing.service import EXCHANGES, LAUNCHES, PAUSES, UNEXPLAINED, UNREACHED, USERS
from inference.sizing.verdict import judge
from tokenwalk import cli

pytestmark = pytest.mark.slow

WORKLOAD = {"gpus": 4, "batch": 64, "input_tokens": 1024, "output_tokens": 1024}
VLLM = """
============ Serving Benchmark Result ============
Successful requests:                     640
Maximum request concurrency:             64
Benchmark duration (s):                  210.00
Total input tokens:                      655360
Total generated tokens:                  327680
Mean TTFT (ms):                          450.10
Median TTFT (ms):                        300.00
Mean TPOT (ms):                          40.00
P99 TPOT (ms):                           55.00
"""
SGLANG = VLLM.replace("Maximum", "Max").replace("Mean TPOT (ms):", "Mean E2E Latency (ms):")
SGLANG = SGLANG.replace(" 40.00", " 20,890.10")
AS_JSON = {"completed": 640, "max_concurrency": 64, "duration": 210, "mean_tpot_ms": 40}
AS_JSON |= {"total_input_tokens": 655360, "total_output_tokens": 327680, "mean_ttft_ms": 450.1}


@cache
def sized(name):
    return count(json.dumps(KNOWN[name]))


def case_of(name="Qwen3.5-27B", **options):
    return Options(**WORKLOAD | options).case_of(sized(name))


def test_the_parts_of_the_expected_time_by_hand():
    service = case_of("Llama-3.1-70B").service
    timing = service.token_time()
    assert timing.bound_seconds == pytest.approx(service.plan.decode.seconds)
    assert timing.losses[EXCHANGES] == pytest.approx(2 * 80 * FITTED.kernel, rel=0.01)
    assert timing.losses[LAUNCHES] == service.kernels * FITTED.kernel
    assert timing.losses[USERS] == 64 * FITTED.user
    assert timing.losses[UNREACHED] >= timing.bound_seconds * (1 / FITTED.bandwidth - 1)
    arithmetic = 2 * 68.5e9 * 1024 / (4 * 989e12 * FITTED.arithmetic)
    assert 1 < timing.losses[PAUSES] / (63 / 1024 * arithmetic) < 1.6  # the all-reduces add to it
    assert sum(timing.terms.values()) == pytest.approx(timing.seconds)


def test_the_published_measurements_are_met():
    errors = []
    for one in PUBLISHED:
        tokens = {"input_tokens": one.input_tokens, "output_tokens": one.output_tokens}
        for gpus, measured in zip(PUBLISHED_GPUS, one.milliseconds, strict=True):
            options = {"gpu": one.gpu, "gpus": gpus, "batch": one.users, "weights": one.weights}
            timing = case_of(one.model, **options, **tokens).service.token_time()
            assert 1000 * timing.bound_seconds < measured
            errors.append(abs(1000 * timing.seconds / measured - 1))
    assert statistics.median(errors) < 0.15


def test_replicas_share_the_users():
    one, two = case_of(batch=32).service, case_of(replicas=2).service
    assert two.token_time() == one.token_time()
    assert two.tokens_per_second == pytest.approx(2 * one.tokens_per_second)


@pytest.mark.parametrize("parallelism", ["pipeline", "expert"])
def test_a_prompt_is_not_billed_for_gpus_that_work_on_other_prompts(parallelism):
    alone, split = (
        case_of("Qwen3-235B-A22B", gpus=n, parallelism=parallelism).service.plan for n in (1, 4)
    )
    assert split.busy_prefill.tokens_per_second > 3 * alone.busy_prefill.tokens_per_second


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"gpu": "B200"}, "this GPU"),
        ({"parallelism": "pipeline"}, "pipeline parallelism"),
        ({"gpus": 16}, "several machines"),
    ],
)
def test_a_case_outside_the_measurements_says_so(options, named):
    assert unmeasured(case_of().service) == []
    assert named in unmeasured(case_of(**options).service)[0]


@pytest.mark.parametrize("measured", [None, 9, 30])
@pytest.mark.parametrize("is_prefill", [False, True])
@pytest.mark.parametrize("name", ["Qwen3.5-27B", "Qwen3-235B-A22B"])
def test_gains_are_what_switching_on_shows_and_multiply_to_the_total(name, is_prefill, measured):
    case = replace(case_of(name, gpus=8, measured=measured), is_prefill=is_prefill)
    for remedy in REMEDIES:
        faster = case.timing().seconds / case.timing([remedy]).seconds
        assert gain_of(case, remedy).factor == pytest.approx(faster)
    on = ("speculation", "fp8", "cache", "devices")
    gains = ranked(case, on)
    total = case.timing().seconds / case.timing(on).seconds
    assert math.prod(gain.factor for gain in gains[:4]) == pytest.approx(total)
    assert all(gain.factor >= 1.01 for gain in gains[4:])


def test_time_that_is_unexplained_stays_whatever_is_switched_on():
    expected, mine = case_of(), case_of(measured=20)
    before, after = expected.timing().seconds, expected.timing(["fp8"]).seconds
    assert mine.timing(["fp8"]).losses[UNEXPLAINED] == pytest.approx(0.020 - before)
    assert gain_of(mine, "fp8").factor == pytest.approx(0.020 / (0.020 - before + after))


@pytest.mark.parametrize(
    ("share", "rating"), [(0.1, "below the bound"), (0.6, "faster"), (1, "typical"), (2, "slower")]
)
def test_a_measurement_is_rated(share, rating):
    service = case_of().service
    verdict = judge(service, share * service.token_time().seconds)
    assert verdict.rating == rating
    assert len(verdict.causes) >= 3


@pytest.mark.parametrize("typed", ["20", "20 ms", "0.02s", "20 ms per token", "50 tokens/s"])
def test_a_typed_time(typed):
    assert parse_time(typed, "The time") == pytest.approx(0.02)


@pytest.mark.parametrize("text", [VLLM, SGLANG, json.dumps(AS_JSON), json.dumps(AS_JSON, indent=1)])
def test_a_benchmarks_result_gives_the_times_and_the_workload(text):
    wanted = Measurement(pytest.approx(0.04), pytest.approx(0.4501), 64, 1024, 512)
    assert read_benchmark(text) == wanted


def test_a_benchmark_that_never_filled_its_limit_counts_the_users_in_flight():
    assert read_benchmark(json.dumps(AS_JSON | {"duration": 1337})).users == 10


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VLLM + VLLM, "2 benchmarks"),
        (f"{json.dumps(AS_JSON)}\n" * 3, "3 benchmarks"),
        (json.dumps(AS_JSON | {"completed": 0}), "no successful request"),
        ("Connection refused", "no mean time per output token"),
        ("{", "not JSON"),
    ],
)
def test_a_result_that_cannot_be_used_says_why(text, cause):
    with pytest.raises(InputError, match=cause):
        read_benchmark(text)


def test_the_best_layout_beats_every_other_within_the_limits():
    case, limits = case_of(gpus=8), (0.02, 0.5)
    best, speeds = best_of(layouts(case, (), *limits)), []
    for gpus in (1, 2, 4, 8):
        for users in range(8 // gpus, 1200, 8 // gpus):
            service = replace(
                case.service.with_plan(n_devices=gpus, batch=users), replicas=8 // gpus
            )
            times = service.token_time().seconds, service.first_token_time().seconds
            if not service.replica.fits or times[0] > limits[0] or times[1] > limits[1]:
                break
            speeds.append(service.tokens_per_second)
    assert best.tokens_per_second == pytest.approx(max(speeds))
    assert best_of(layouts(case, (), 1e-4)) is None


def test_the_command_and_python_take_a_measurement(capsys, tmp_path):
    (file := tmp_path / "result.txt").write_text(VLLM)
    assert cli.main(["size", "Qwen3.5-27B", "--gpus", "4", "--measured", str(file), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["batch"], found["input_tokens"], found["output_tokens"]) == (64, 1024, 512)
    assert found["step_seconds"] < found["expected_token_seconds"] < 0.04
    assert found["measured"]["rating"] == "slower"
    assert "--max-concurrency 64" in found["benchmark_commands"]["vLLM"]
    advice = tokenwalk.optimize("Qwen3.5-27B", gpus=4, measured=VLLM)
    assert list(advice.remedies.gain) == [row["gain"] for row in found["remedies"]]
