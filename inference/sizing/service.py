"""What a real server can be expected to take: the bound, and what it loses on top of that."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from inference.sizing.calibration import FITTED, Constants
from inference.sizing.deployment import LINK, Deployment, Part
from inference.sizing.devices import NETWORK, PER_MACHINE
from inference.sizing.kernel_count import kernel_count
from inference.sizing.speculation import tokens_per_pass
from inference.sizing.weights import EXPERTS, HEAD

BOUND, UNREACHED, LAUNCHES = "The bound", "Bandwidth not reached", "Kernel launches"
PEAK, EXCHANGES, USERS = "Peak not reached", "All-reduce latency", "Work per user"
DRAFTING, PAUSES, UNEXPLAINED = "Drafting", "Pauses for prefills", "Unexplained"
REQUEST, QUEUE, TRANSFER = "Receiving the request", "Waiting in the queue", "Moving the cache"
GUESSES = 3  # per pass, with speculation


@dataclass(frozen=True)
class Timing:
    """The time that one user waits for one token."""

    bound: tuple[Part, ...]
    losses: dict[str, float]  # seconds, by cause

    @property
    def bound_seconds(self) -> float:
        return sum(part.seconds for part in self.bound)

    @property
    def seconds(self) -> float:
        return self.bound_seconds + sum(self.losses.values())

    @property
    def terms(self) -> dict[str, float]:
        return {BOUND: self.bound_seconds} | {name: t for name, t in self.losses.items() if t > 0}

    def spread(self, shares: tuple[float, float]) -> tuple[float, float]:
        """The range in which measurements can be expected. None can lie below the bound."""
        return max(self.bound_seconds, shares[0] * self.seconds), shares[1] * self.seconds

    @property
    def bottleneck(self) -> Part:
        return max(self.bound, key=lambda part: part.seconds)


@dataclass(frozen=True)
class Service:
    """A workload on its GPUs. Each user sends a new request as soon as the last one is answered."""

    plan: Deployment  # its batch is all users, and its devices are those of one replica
    replicas: int = 1
    acceptance: float | None = None  # of a drafter's guesses, where there is one
    reused: float = 0  # the share of each prompt that an earlier request has left in the cache
    separate_prefill: bool = False  # on further GPUs

    def with_plan(self, **changes: object) -> "Service":
        return replace(self, plan=replace(self.plan, **changes))  # type: ignore[arg-type]

    @cached_property
    def replica(self) -> Deployment:
        """The one with the most users."""
        return replace(self.plan, batch=math.ceil(self.plan.batch / self.replicas))

    @property
    def tokens_checked(self) -> int:
        """In one pass, for each user."""
        return 1 if self.acceptance is None else 1 + GUESSES

    @property
    def tokens_per_pass(self) -> float:
        return 1 if self.acceptance is None else tokens_per_pass(self.acceptance, GUESSES)

    def token_time(self, constants: Constants = FITTED) -> Timing:
        """The time per output token."""
        losses = {x: t / self.tokens_per_pass for x, t in self._step_losses(constants).items()}
        return Timing(self._per_token, losses | {PAUSES: self._pauses(constants)})

    def _step_losses(self, constants: Constants) -> dict[str, float]:
        plan, new = self.replica, self.tokens_checked
        reached = {part.name: self._reached(part, constants) for part in self._decode}
        losses = {
            UNREACHED: sum(reached.values()) - sum(part.seconds for part in self._decode),
            LAUNCHES: self.kernels * constants.kernel,
            EXCHANGES: self.exchanges * constants.kernel,
            USERS: plan.group * new * constants.user,
        }
        # A guess takes one more layer, and the output head.
        layers = sum(reached.values()) - reached[HEAD] + losses[LAUNCHES] + losses[EXCHANGES]
        return losses | {DRAFTING: (new - 1) * (layers / len(plan.size.layers) + reached[HEAD])}

    def _pauses(self, constants: Constants) -> float:
        """While a user's reply is made, every other user sends one new prompt."""
        plan = self.replica
        if self.separate_prefill or not plan.output_tokens:
            return 0
        return (plan.batch - 1) / plan.output_tokens * self.prompt_seconds(constants)

    def prompt_seconds(self, constants: Constants = FITTED) -> float:
        """What one more prompt adds to a pass that reads the weights anyway."""
        parts = (self._reached(part, constants, reads=False) for part in self._busy_prefill)
        return sum(parts) / self.plan.prompts_at_once

    def first_token_time(self, constants: Constants = FITTED) -> Timing:
        plan, parts = self.replica, self._prefill
        reached = sum(self._reached(part, constants) for part in parts)
        step = sum(x.seconds for x in self._decode) + sum(self._step_losses(constants).values())
        prompts = constants.prompts_ahead * math.log2(plan.batch)
        steps = constants.steps_waited * (1 - 1 / plan.batch)
        moved = self.separate_prefill and plan.size.sequence_bytes(
            plan.input_tokens, plan.cache_bits
        )
        queue = prompts * self.prompt_seconds(constants) + steps * step + self._pauses(constants)
        losses = {
            PEAK: reached - sum(part.seconds for part in parts),
            LAUNCHES: self.kernels * constants.kernel,
            EXCHANGES: self.exchanges * constants.kernel,
            REQUEST: constants.request,
            TRANSFER: moved / (plan.n_devices * NETWORK * constants.link),
            QUEUE: queue,
        }
        return Timing(parts, losses)

    def _reached(self, part: Part, constants: Constants, reads: bool = True) -> float:
        """The roofline again, at the shares of the peak that real kernels reach."""
        plan = self.replica
        if part.name == LINK:
            link = plan.device.link
            link = min(link, NETWORK) if plan.n_devices > PER_MACHINE else link
            return part.bytes / (link * constants.link)
        flops = self._flops[part.name]
        share = constants.low_bit_arithmetic if flops > plan.device.flops else constants.arithmetic
        share = constants.expert_arithmetic if part.name == EXPERTS else share
        reading = part.bytes / (plan.device.bandwidth * constants.bandwidth)
        return max(reading * reads, part.flops / (flops * share))

    def throughput(self, token_seconds: float, first_token_seconds: float) -> float:
        """Output tokens per second, for all users. Nobody gets any while waiting for the first."""
        if not (tokens := self.plan.output_tokens):
            return self.plan.batch / token_seconds
        return self.plan.batch * tokens / (first_token_seconds + (tokens - 1) * token_seconds)

    @property
    def tokens_per_second(self) -> float:
        return self.throughput(self.token_time().seconds, self.first_token_time().seconds)

    @property
    def prompt_tokens_per_second(self) -> float:
        """Of one replica, if it did nothing but prefill."""
        return self.plan.input_tokens / self.prompt_seconds()

    @property
    def n_gpus(self) -> int:
        """With separate prefill, as many more replicas as it takes to keep up with the prompts."""
        more, plan = 0, self.plan
        if self.separate_prefill and plan.output_tokens:
            more = math.ceil(self.tokens_per_second / plan.output_tokens * self.prompt_seconds())
        return (self.replicas + more) * plan.n_devices

    @cached_property
    def kernels(self) -> int:
        return kernel_count(self.plan.size)

    @cached_property
    def exchanges(self) -> int:
        return self.plan.exchanges

    @cached_property
    def _flops(self) -> dict[str, float]:
        return {part.name: self.plan.device_for(part.name).flops for part in self._decode}

    @cached_property
    def _decode(self) -> tuple[Part, ...]:
        one, new = self.replica.decode_pass, self.tokens_checked
        return self.replica.parts(replace(one, new=new, context=max(one.context, new)))

    @cached_property
    def _per_token(self) -> tuple[Part, ...]:
        return tuple(replace(x, seconds=x.seconds / self.tokens_per_pass) for x in self._decode)

    @cached_property
    def _prefill(self) -> tuple[Part, ...]:
        return self._prefill_of(1)

    @cached_property
    def _busy_prefill(self) -> tuple[Part, ...]:
        return self._prefill_of(self.plan.prompts_at_once)

    def _prefill_of(self, prompts: int) -> tuple[Part, ...]:
        plan = replace(self.plan, batch=prompts)
        unseen = max(1, round(plan.input_tokens * (1 - self.reused)))
        return plan.parts(replace(plan.prefill_pass, new=unseen))
