"""How busy a GPU was in a trace, where it waited, and on what its time went."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from inference.base.arrays import Array
from inference.base.errors import InputError
from inference.kernels.profiler_file import Event

PRODUCTS, ATTENTION, COMMUNICATION = "Matrix products", "Attention", "Communication"
REST, COPIES = "Other kernels", "Memory copies"
_WORDS = {  # in this order, since a kernel for attention may be named after a product too
    COMMUNICATION: "nccl|all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device|deep_ep",
    ATTENTION: r"flash_?[fb]wd|attn|attention|fmha|sdpa|mla|with_?(paged)?_?kv_?cache|delta_rule",
    PRODUCTS: r"gem[mv]|matmul|nvjet|cutlass|cublas|marlin|machete|xmma|cudnn_\w+_\d+x\d+|"
    r"fused_moe|scaled_mm",
}
GROUPS = (PRODUCTS, ATTENTION, COMMUNICATION, REST, COPIES)
N_GAPS, N_BINS = 5, 120
_MICRO = 1e-6


@dataclass(frozen=True)
class Group:
    name: str
    count: int
    seconds: float
    longest: str  # the kernel that took the most time over all its launches


@dataclass(frozen=True)
class Gap:
    start: float  # seconds after the GPU's first work
    seconds: float
    host: str  # the innermost call of the host that lasted for most of it


@dataclass(frozen=True)
class Summary:
    n_gpus: int  # all else is about the one that worked longest
    seconds: float  # from its first work to its last
    busy_seconds: float  # work that overlaps counts once
    groups: tuple[Group, ...]
    gaps: tuple[Gap, ...]
    busy_shares: tuple[float, ...]  # of equal stretches of the time

    @property
    def n_kernels(self) -> int:
        return sum(group.count for group in self.groups if group.name != COPIES)


def group_of(kernel: str) -> str:
    """Judged by its name."""
    return _group_of(kernel[:300].lower())


@lru_cache(4096)
def _group_of(name: str) -> str:
    return next((group for group, words in _WORDS.items() if re.search(words, name)), REST)


def short_name(kernel: str) -> str:
    """Without the types of a C++ template, which can fill pages."""
    name = kernel[:300].removeprefix("void ").replace("(anonymous namespace)::", "")
    return re.split("[<(]", name)[0].strip().rpartition("::")[2][:60] or kernel[:60]


def summary(events: Sequence[Event]) -> Summary:
    by_gpu = defaultdict(list)
    for event in events:
        if event.is_on_gpu and event.length:
            by_gpu[event.process].append(event)
    if not by_gpu:
        raise InputError(
            "This trace holds no work of a GPU. Record it with ProfilerActivity.CUDA switched on."
        )
    work = max(by_gpu.values(), key=lambda each: sum(event.length for event in each))
    first = work[0].start
    starts = np.array([event.start - first for event in work])
    ends = np.maximum.accumulate(starts + [event.length for event in work])
    idle = np.maximum(0, starts[1:] - ends[:-1])  # before each event but the first
    longest = [at for at in np.argsort(-idle)[:N_GAPS].tolist() if idle[at]]
    host = [event for event in events if event.category in ("cpu_op", "cuda_runtime")]
    gaps = (
        Gap(start * _MICRO, length * _MICRO, _doing(host, first + start, length))
        for start, length in zip(ends[longest].tolist(), idle[longest].tolist(), strict=True)
    )
    return Summary(
        len(by_gpu),
        float(ends[-1]) * _MICRO,
        float(ends[-1] - idle.sum()) * _MICRO,
        _groups(work),
        tuple(gaps),
        _busy_shares(ends, idle),
    )


def _groups(work: Sequence[Event]) -> tuple[Group, ...]:
    members = defaultdict(list)
    for event in work:
        is_kernel = event.category.lower() == "kernel"
        members[group_of(event.name) if is_kernel else COPIES].append(event)
    groups = []
    for name in GROUPS:
        totals: dict[str, float] = defaultdict(float)
        for event in members[name]:
            totals[event.name] += event.length
        longest = short_name(max(totals, key=totals.__getitem__, default=""))
        groups.append(Group(name, len(members[name]), sum(totals.values()) * _MICRO, longest))
    return tuple(groups)


def _doing(host: Sequence[Event], start: float, length: float) -> str:
    end = start + length
    during = (x for x in host if min(x.end, end) - max(x.start, start) > length / 2)
    innermost = min(during, key=lambda event: event.length, default=None)
    return innermost.name[:60] if innermost else ""


def _busy_shares(ends: Array, idle: Array) -> tuple[float, ...]:
    """The idle time so far grows only within gaps, so it is a line through their corners."""
    so_far = np.cumsum(idle)
    times = np.concatenate([[0], np.stack([ends[:-1], ends[:-1] + idle], axis=1).ravel()])
    waited = np.concatenate([[0], np.stack([so_far - idle, so_far], axis=1).ravel()])
    edges = np.linspace(0, ends[-1], N_BINS + 1)
    shares = 1 - np.diff(np.interp(edges, times, waited)) / edges[1]
    return tuple(shares.clip(0, 1).tolist())
