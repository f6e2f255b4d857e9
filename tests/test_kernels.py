"""Counting a step's kernels, and reading a profiler's file."""

import gzip
import json
from itertools import pairwise

import pytest
import torch

from inference import InputError
from inference.analyses.kernels import FUSED, PLAIN, fusion, ladder
from inference.analyses.stopwatch import Stopwatch
from inference.kernels import profiler_file
from inference.kernels.profiler_file import read_events
from inference.kernels.summary import ATTENTION, COMMUNICATION, PRODUCTS, REST, group_of, summary
from inference.kernels.timeline import Operator, timeline
from tests.support import BARKING, SMOL


def event(category, name, start, length, process=0, operator=None):
    links = {"External id": operator}
    return {
        "cat": category,
        "name": name,
        "ts": start,
        "dur": length,
        "pid": process,
        "args": links,
    }


# The GPU works from 100 to 200 (two kernels overlap), from 500 to 560, and from 590 to 600.
EVENTS = [
    event("cpu_op", "aten::linear", 0, 50, operator=1),
    event("cpu_op", "aten::mm", 10, 30, operator=2),
    event("cpu_op", "aten::item", 210, 280, operator=3),
    event("kernel", "void cutlass::gemm<float>(int)", 100, 80, operator=2),
    event("kernel", "ncclDevKernel_AllReduce", 150, 50),
    event("kernel", "flash_fwd_kernel", 500, 60),
    event("gpu_memcpy", "Memcpy DtoH", 590, 10),
    event("kernel", "on another GPU", 0, 5, process=1),
    {"ph": "M", "name": "process_name", "pid": "Spans", "args": {"name": "python"}},
]
TRACE = json.dumps({"traceEvents": EVENTS}).encode()


@pytest.mark.parametrize("data", [TRACE, gzip.compress(TRACE)], ids=["plain", "gzipped"])
def test_a_trace_by_hand(data):
    found = summary(read_events(data))
    assert (found.n_gpus, found.n_kernels) == (2, 3)
    assert (found.seconds, found.busy_seconds) == pytest.approx((500e-6, 170e-6))
    assert [round(x.seconds * 1e6) for x in found.groups] == [80, 60, 50, 0, 10]
    assert [(round(x.seconds * 1e6), x.host) for x in found.gaps] == [(300, "aten::item"), (30, "")]
    assert sum(found.busy_shares) / len(found.busy_shares) == pytest.approx(170 / 500)


def test_a_kernel_belongs_to_the_outermost_call_that_launched_it():
    listed = [Operator(x, True, 0, 0, 0, "", "", 0, "") for x in ("aten::linear", "aten::item")]
    calls = timeline(listed, read_events(TRACE))
    assert [[kernel.name for kernel in call.kernels] for call in calls] == [["gemm"], []]


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("nvjet_tst_128x8_64x12_4x1_v_bz_TNT", PRODUCTS),
        ("void cutlass::device_kernel<flash::FlashAttnFwdSm90<int>>", ATTENTION),
        ("void vllm::cross_device_reduce_1stage<bf16, 4>", COMMUNICATION),
        ("void vllm::rms_norm_kernel<c10::BFloat16>", REST),
    ],
)
def test_kernels_are_grouped_by_name(name, group):
    assert group_of(name) == group


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TRACE[:-20], "not a whole trace"),
        (b"[]", "not a whole trace"),
        (gzip.compress(TRACE)[:-20], "cut short"),
        (gzip.compress(b" " * 10**6), "too large"),
        (json.dumps({"traceEvents": EVENTS[:3]}).encode(), "no work of a GPU"),
    ],
    ids=["cut", "other JSON", "cut gzip", "large once unpacked", "host only"],
)
def test_a_file_that_cannot_be_used_says_why(data, cause, monkeypatch):
    monkeypatch.setattr(profiler_file, "MOST_BYTES", 10**5)
    with pytest.raises(InputError, match=cause):
        summary(read_events(data))


@pytest.mark.slow
def test_a_norm_is_six_kernels_or_one_with_the_same_result(open_run):
    walk = open_run(SMOL, BARKING)
    found, x = fusion(walk, 3), walk.trace.stream(-1)[3]
    wanted = torch.nn.functional.rms_norm(x, (576,), walk.model.final_norm.gain, found.epsilon)
    assert (len(found.plain), len(found.fused)) == (6, 1)
    for kernels in (found.plain, found.fused):
        assert kernels[-1].first_value == pytest.approx(float(wanted[0]), rel=1e-5)
    assert (found.fused[0].bytes_read, found.fused[0].bytes_written) == (2 * 576 * 4, 576 * 4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llama", "gpt2", "qwen3_5_moe_text"])
def test_fusing_removes_kernels_and_each_call_has_its_line_of_code(
    open_run, family, kind, monkeypatch
):
    monkeypatch.setattr("inference.analyses.stopwatch.DISTURBED", 2)
    walk = open_run(family(kind), BARKING)
    rungs = ladder(walk, Stopwatch(walk)).rungs
    assert 0 < rungs[FUSED].n_kernels < rungs[PLAIN].n_kernels
    calls = rungs[PLAIN].calls
    assert {call.operator.layer for call in calls} == {None, *range(walk.info.n_layers)}
    assert all(call.operator.place and call.operator.code for call in calls)
    assert all(a.host.end <= b.host.start + 1e-9 for a, b in pairwise(calls))
