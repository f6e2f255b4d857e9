"""Replicas against tensor parallelism: the most throughput within limits on both latencies."""

import math
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass, replace

from inference.sizing.deployment import MOST_USERS
from inference.sizing.remedies import MORE_GPUS, Case
from inference.sizing.service import Service

MEMORY, TOKEN, FIRST_TOKEN = "memory", "time per token", "first token"


@dataclass(frozen=True)
class Layout:
    gpus: int  # in one replica
    replicas: int
    users: int  # in all; 0 if not even one user can be served
    limit: str  # what one more user in each replica would break
    token_seconds: float  # these three are for one user in each replica where `users` is 0
    first_token_seconds: float
    tokens_per_second: float


def layouts(
    case: Case,
    remedies: Collection[str] = (),
    token_limit: float = math.inf,
    first_token_limit: float = math.inf,
) -> list[Layout]:
    """Each way to divide the GPUs of the case into equal replicas, with as many users as can be."""
    base = case.remedied({*remedies} - {*MORE_GPUS})
    total, found = base.replicas * base.plan.n_devices, []
    for gpus in (n for n in range(1, total + 1) if total % n == 0):
        service = base.with_plan(n_devices=gpus, parallelism="tensor")
        if not service.plan.uneven_split:
            service = replace(service, replicas=total // gpus)
            found.append(_filled(case, service, token_limit, first_token_limit))
    return found


def best_of(found: Collection[Layout]) -> Layout | None:
    return max((x for x in found if x.users), key=lambda x: x.tokens_per_second, default=None)


def _filled(case: Case, service: Service, token_limit: float, first_limit: float) -> Layout:
    room = min(service.plan.largest_batch, MOST_USERS // service.replicas)

    def times(batch: int) -> tuple[float, float]:
        loaded = service.with_plan(batch=batch * service.replicas)
        return case.timing_of(loaded, False).seconds, case.timing_of(loaded, True).seconds

    def broken(batch: int) -> str:
        if batch > room:
            return MEMORY
        token, first = times(batch)
        return TOKEN if token > token_limit else FIRST_TOKEN if first > first_limit else ""

    batch = bisect_right(range(1, room + 1), False, key=lambda batch: bool(broken(batch)))
    shown = max(1, batch)
    speed = service.with_plan(batch=shown * service.replicas).throughput(*times(shown))
    gpus, users = service.plan.n_devices, batch * service.replicas
    return Layout(gpus, service.replicas, users, broken(batch + 1), *times(shown), speed)
