"""What a server did, pass by pass: who waited, how full the memory was, and how long it took."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import fmean

from inference.model.info import ModelInfo
from inference.serving.requests import Pass, Policy, Request, Work
from inference.serving.scheduler import serve
from inference.sizing.devices import LAPTOP, Device
from inference.sizing.loaded import pass_work


@dataclass(frozen=True)
class Block:
    holders: tuple[int, ...]  # requests; none if it is free
    filled: int  # slots


@dataclass(frozen=True)
class Times:
    """Seconds, calculated."""

    passes: tuple[float, ...]  # by pass
    first_token: tuple[float, ...]  # by request, from its arrival
    gaps: tuple[tuple[float, ...], ...]  # by request, between its tokens

    @property
    def total(self) -> float:
        return sum(self.passes)

    @property
    def mean_first_token(self) -> float:
        return fmean(self.first_token)

    @property
    def mean_gap(self) -> float:
        return fmean([gap for own in self.gaps for gap in own] or [0.0])

    @property
    def throughput(self) -> float:
        """Tokens per second, for all requests together."""
        return sum(len(own) + 1 for own in self.gaps) / self.total


@dataclass(frozen=True)
class Schedule:
    """Passes and requests are counted from 0."""

    policy: Policy
    requests: tuple[Request, ...]
    passes: tuple[Pass, ...]
    replies: tuple[tuple[int, ...], ...]

    def work(self, request: int, at: int) -> Work | None:
        return next((work for work in self.passes[at].batch if work.request == request), None)

    def token_passes(self, request: int) -> list[int]:
        """The pass that gave each token of its reply."""
        works = (self.work(request, at) for at in range(len(self.passes)))
        return [at for at, work in enumerate(works) if work and work.gives_token]

    def waits(self, request: int) -> Counter[str]:
        """The passes that it spent waiting, by their reason."""
        return Counter(each.waiting[request] for each in self.passes if request in each.waiting)

    @property
    def waited(self) -> list[int]:
        """By request: the passes that it spent waiting."""
        return [self.waits(request).total() for request in range(len(self.requests))]

    @property
    def preemptions(self) -> list[tuple[int, int]]:
        """(pass, request) for each."""
        return [
            (at, request)
            for at, each in enumerate(self.passes)
            for request, why in each.waiting.items()
            if why == "preempted"
        ]

    def blocks(self, at: int) -> list[Block]:
        """The pool, once this pass has written its keys and values. After the last it is free."""
        size, blocks = self.policy.block_size, [Block((), 0)] * self.policy.n_blocks
        for work in self.passes[at].batch if at < len(self.passes) else ():
            for i, block in enumerate(work.table):
                filled = max(blocks[block].filled, min(size, work.end - i * size))
                blocks[block] = Block((*blocks[block].holders, work.request), filled)
        return blocks

    def slots(self, at: int) -> tuple[int, int]:
        """How many are held in this pass, and how many of those are filled."""
        held = [block for block in self.blocks(at) if block.holders]
        return len(held) * self.policy.block_size, sum(block.filled for block in held)

    @property
    def waste(self) -> float:
        """The share of the held slots that were empty, over all passes."""
        held, filled = map(sum, zip(*map(self.slots, range(len(self.passes))), strict=True))
        return float(1 - filled / held)

    def times(self, info: ModelInfo, device: Device = LAPTOP) -> Times:
        """Calculated. A pass without requests lasts as long as reading the weights."""
        batches = ([(len(x.ids), x.end) for x in each.batch] or [(1, 1)] for each in self.passes)
        seconds = [device.seconds(pass_work(info, *batch)) for batch in batches]
        starts = [0.0, *accumulate(seconds)]
        first, gaps = [], []
        for number, request in enumerate(self.requests):
            moments = [starts[at + 1] for at in self.token_passes(number)]
            first.append(moments[0] - starts[request.arrival])
            gaps.append(tuple(b - a for a, b in pairwise(moments)))
        return Times(tuple(seconds), tuple(first), tuple(gaps))


def replay(
    requests: Sequence[Request],
    replies: Sequence[Sequence[int]],
    policy: Policy,
    stop_ids: Sequence[int] = (),
) -> Schedule:
    """The same scheduler without the model: a greedy reply is the same under every policy."""
    texts = [(*request.prompt, *reply) for request, reply in zip(requests, replies, strict=True)]

    def recorded(batch: Sequence[Work]) -> list[int]:
        return [texts[work.request][work.end] for work in batch]

    passes, again = serve(requests, policy, recorded, stop_ids)
    return Schedule(policy, tuple(requests), tuple(passes), tuple(again))
