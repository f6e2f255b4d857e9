"""Ways to serve the same workload faster, and what each can be expected to gain."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from inference.base.errors import InputError, quoted
from inference.sizing.service import UNEXPLAINED, Service, Timing

REMEDIES = (
    *("fp8", "weights", "cache", "speculation", "reuse", "replicas", "tensor"),
    *("devices", "separate"),
)
MORE_GPUS = ("devices", "separate")
BATCH_FACTOR = 8
WORTHWHILE = 1.01  # a smaller gain is far within the error of the prediction


@dataclass(frozen=True)
class Case:
    """A server as it is today, and which of its two latencies is to become shorter."""

    service: Service
    is_prefill: bool = False
    acceptance: float = 0.8  # of a drafter's guesses
    reused: float = 0.75  # the share of a prompt that an earlier request has left in the cache
    measured: float | None = None  # seconds per output token
    measured_first: float | None = None  # seconds to the first token

    def remedied(self, remedies: Collection[str]) -> Service:
        """No remedy changes the workload."""
        plan, replicas = self.service.plan, self.service.replicas
        weights, n_devices = plan.weights, plan.n_devices * (2 if "devices" in remedies else 1)
        for remedy, name, bits in (("fp8", "fp8", 8), ("weights", "int4", 4)):
            if remedy in remedies and weights.nominal_bits > bits:
                weights = plan.size.stored_as(name)
        if "replicas" in remedies and n_devices % 2 == 0:
            n_devices, replicas = n_devices // 2, replicas * 2
        if "tensor" in remedies and replicas % 2 == 0:
            n_devices, replicas = n_devices * 2, replicas // 2
        cache_bits = min(8, plan.cache_bits) if "cache" in remedies else plan.cache_bits
        return Service(
            replace(plan, weights=weights, cache_bits=cache_bits, n_devices=n_devices),
            replicas,
            self.acceptance if "speculation" in remedies else None,
            self.reused if "reuse" in remedies else 0,
            "separate" in remedies,
        )

    def timing(self, remedies: Collection[str] = ()) -> Timing:
        return self.timing_of(self.remedied(remedies), self.is_prefill)

    def timing_of(self, service: Service, is_prefill: bool) -> Timing:
        """With a measurement, time that we cannot explain is taken to stay whatever is changed.

        A server that beats the expected time is taken to lose less, by every cause alike.
        """
        time = Service.first_token_time if is_prefill else Service.token_time
        measured, timing = self.measured_first if is_prefill else self.measured, time(service)
        if measured is None or measured < (today := time(self.service)).bound_seconds:
            return timing
        if measured >= today.seconds:
            return replace(timing, losses=timing.losses | {UNEXPLAINED: measured - today.seconds})
        kept = (measured - today.bound_seconds) / (today.seconds - today.bound_seconds)
        return replace(timing, losses={name: t * kept for name, t in timing.losses.items()})

    def tokens_per_second(self, service: Service) -> float:
        return service.throughput(*(self.timing_of(service, x).seconds for x in (False, True)))


def switched_on(service: Service, names: Sequence[str]) -> tuple[Service, tuple[str, ...]]:
    """Check the names of remedies. Two of them change no setting of a real server.

    Attention always works in `tiles`, and `batching` is a workload with more users.
    """
    for name in names:
        if name not in (*REMEDIES, "tiles", "batching"):
            choices = ", ".join(REMEDIES)
            raise InputError(f"There is no remedy {quoted(name)}. There are: {choices}.")
    if "batching" in names:
        users, room = service.plan.batch, service.replicas * service.plan.largest_batch
        service = service.with_plan(batch=max(users, min(BATCH_FACTOR * users, room)))
    return service, tuple(name for name in dict.fromkeys(names) if name in REMEDIES)


@dataclass(frozen=True)
class Gain:
    """A remedy makes a share of the time so many times faster, and leaves the rest as it was."""

    remedy: str
    share: float
    speedup: float
    of_bound: float  # the gain if nothing but the bound took time

    @property
    def factor(self) -> float:
        return amdahl(self.share, self.speedup)


def amdahl(share: float, speedup: float) -> float:
    """Amdahl's law: how many times faster the whole becomes."""
    return 1 / ((1 - share) + share / speedup)


def gain_of(case: Case, remedy: str, earlier: Collection[str] = ()) -> Gain:
    """Compare each part's time with the remedy and without, the earlier ones being on."""
    off, on = case.timing(earlier), case.timing({*earlier, remedy})
    before, after = ({x.name: x.seconds for x in t.bound} | t.losses for t in (off, on))
    same = sum(t for name, t in before.items() if abs(after.get(name, 0) - t) <= 1e-9 * t)
    touched, left = off.seconds - same, on.seconds - same
    of_bound = off.bound_seconds / on.bound_seconds
    if touched <= 1e-9 * same:  # it saves nothing, and may add a cost of its own
        return Gain(remedy, 1, off.seconds / on.seconds, of_bound)
    return Gain(remedy, touched / off.seconds, touched / max(left, 1e-12 * touched), of_bound)


def ranked(case: Case, remedies: Sequence[str] = ()) -> list[Gain]:
    """Those that are on, in their order, and then those that are worth adding, the best first.

    Each that is on is compared with those before it, so their gains multiply to the total.
    """
    on = [gain_of(case, remedy, remedies[:at]) for at, remedy in enumerate(remedies)]
    possible = (x for x in REMEDIES if x not in remedies and _can_add(case, x, remedies))
    gains = sorted((gain_of(case, x, remedies) for x in possible), key=lambda gain: -gain.factor)
    return on + [gain for gain in gains if gain.factor >= WORTHWHILE]


def first_to_try(gains: Sequence[Gain], remedies: Collection[str]) -> Gain | None:
    """The best that needs no more GPUs. Prefix caching is on already, so it is nothing to try."""
    return next((x for x in gains if x.remedy not in (*remedies, *MORE_GPUS, "reuse")), None)


def _can_add(case: Case, remedy: str, remedies: Collection[str]) -> bool:
    before, after = (case.remedied(x).replica for x in (remedies, {*remedies, remedy}))
    if after.n_devices == before.n_devices:
        return True
    if after.n_devices < before.n_devices:
        return after.fits and not after.uneven_split
    return not after.uneven_split
