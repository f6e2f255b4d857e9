"""What the optimize page says, for a model that is never loaded."""

import html
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from numbers import Real
from typing import Any

import pandas as pd

from inference import InputError
from inference.analyses.cost import Options, Source, size_of_source
from inference.analyses.cost_report import REMEDY_COLUMNS, remedy_rows
from inference.base.errors import quoted
from inference.base.units import duration
from inference.sizing.cautions import cautions, misfit, unmeasured
from inference.sizing.layouts import Layout, layouts
from inference.sizing.remedies import Case, switched_on
from inference.sizing.server_settings import benchmark_commands
from inference.sizing.verdict import Verdict, judge


@dataclass(frozen=True)
class Advice:
    parts: pd.DataFrame  # of the bound
    time: pd.DataFrame  # the bound, and what a real server loses on top of it
    remedies: pd.DataFrame  # those that are on, and then the others, the best first
    layouts: pd.DataFrame  # the most throughput first
    causes: pd.DataFrame  # of a measurement's difference from the expected time
    verdict: str | None  # on the measurement
    summary: str
    commands: dict[str, str]  # that measure this workload, by server

    def _tables(self) -> list[pd.DataFrame]:
        remedies = self.remedies[["title", "gain", "gpus", "assumes", "vllm"]]
        return [table for table in (self.time, remedies, self.causes) if len(table)]

    def __repr__(self) -> str:
        tables = (x.to_string(index=False, float_format="{:.3g}".format) for x in self._tables())
        return "\n\n".join([self.summary, *tables])

    def _repr_html_(self) -> str:
        tables = (table.to_html(index=False) for table in self._tables())
        return "".join([f"<p>{html.escape(self.summary)}</p>", *tables])


def optimize(
    source: Source,
    *,
    phase: str = "decode",
    remedies: Iterable[str] | str = (),
    acceptance: float = Case.acceptance,
    reused: float = Case.reused,
    **options: Any,
) -> Advice:
    """Where one token's time goes, and what would help. `options` are those of `size`.

    `remedies` names those to switch on. A measurement is taken to be without them.
    """
    if phase not in ("decode", "prefill"):
        raise InputError(f"phase must be decode or prefill, not {quoted(phase)}.")
    for name, share in {"acceptance": acceptance, "reused": reused}.items():
        if not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise InputError(f"{name} must be a number from 0 to 1, not {quoted(share)}.")
    given = Options(**options)
    case = given.case_of(size_of_source(source))
    today, on = switched_on(case.service, [remedies] if isinstance(remedies, str) else [*remedies])
    case = replace(case, service=today, acceptance=acceptance, reused=reused)
    case = replace(case, is_prefill=phase == "prefill")
    plan, timing = case.remedied(on).replica, case.timing(on)
    for note in (*misfit(plan), *cautions(plan)):
        warnings.warn(note, stacklevel=2)
    verdict = None if case.measured is None else judge(today, case.measured)
    found = sorted(layouts(case, on, **given.limits), key=lambda x: -x.tokens_per_second)
    return Advice(
        pd.DataFrame(asdict(x) | {"share": x.seconds / timing.bound_seconds} for x in timing.bound),
        pd.DataFrame(
            {"name": name, "seconds": seconds, "share": seconds / timing.seconds}
            for name, seconds in timing.terms.items()
        ),
        pd.DataFrame(remedy_rows(case, on), columns=REMEDY_COLUMNS),
        pd.DataFrame(
            [asdict(x) for x in found if x.users], columns=[x.name for x in fields(Layout)]
        ),
        pd.DataFrame(
            [asdict(x) for x in verdict.causes] if verdict else [], columns=["cause", "test"]
        ),
        verdict.rating if verdict else None,
        _summary(case, on, verdict),
        benchmark_commands(today),
    )


def _summary(case: Case, remedies: tuple[str, ...], verdict: Verdict | None) -> str:
    service = case.remedied(remedies)
    timing = service.first_token_time() if case.is_prefill else service.token_time()
    what, largest = "to the first token" if case.is_prefill else "per token", timing.bottleneck
    said = [
        f"We expect {duration(timing.seconds)} {what}. The bound is"
        f" {duration(timing.bound_seconds)}, in which the largest cost is {largest.name}."
    ]
    if verdict:
        said.append(f"The measured {duration(verdict.seconds)} per token is {verdict.words}.")
    return " ".join([*said, *unmeasured(service), *service.plan.size.notes])
