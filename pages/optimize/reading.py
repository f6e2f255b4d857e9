"""The remedies and the measurement that the link adds to a case, and the words for its parts."""

from dataclasses import replace

from inference import InputError
from inference.sizing.deployment import LINK
from inference.sizing.measurement import read_benchmark
from inference.sizing.remedies import Case, switched_on
from inference.sizing.size import CONVOLUTION, LINEAR, MAMBA
from inference.sizing.weights import EXPERTS, FFN, HEAD, PROJECTIONS
from inference.sizing.work import FULL
from pages.cost import options as shared
from pages.cost.case import Chosen, read_chosen
from pages.optimize import options as o
from ui.state.page_visit import Visit
from viz.markup import Go, go

IN_A_SENTENCE = {
    PROJECTIONS: "the projections",
    FULL: "full attention",
    LINEAR: "linear attention",
    MAMBA: "Mamba",
    CONVOLUTION: "the convolutions",
    FFN: "the FFN",
    EXPERTS: "the experts",
    HEAD: "the output head",
    LINK: "the interconnect",
}


def read_case(visit: Visit, chosen: Chosen | None = None) -> tuple[Case, tuple[str, ...]]:
    """The case before any remedy, and the remedies that are switched on."""
    service, remedies = (chosen or read_chosen(visit)).service, tuple[str, ...]()
    try:
        named = [name for name in visit.read(o.REMEDIES).split(".") if name]
        service, remedies = switched_on(service, named)
        if list(remedies) != named:
            visit.options[shared.USERS.name] = str(service.plan.batch)
            visit.options[o.REMEDIES.name] = ".".join(remedies)
    except InputError as error:
        visit.refuse(o.REMEDIES.name, str(error))
    case = Case(
        service,
        acceptance=visit.read(o.ACCEPTANCE),
        reused=visit.read(o.REUSED),
        measured=visit.read(shared.MEASURED) or None,
        measured_first=visit.read(shared.MEASURED_FIRST) or None,
    )
    return replace(case, is_prefill=visit.view.name == "prefill"), remedies


def switch(remedy: str, remedies: tuple[str, ...]) -> Go:
    after = [name for name in remedies if name != remedy] + [remedy] * (remedy not in remedies)
    return go(remedies=".".join(after) or None)


def take_benchmark(visit: Visit) -> None:
    """A result becomes the measurement and the workload. One that is refused stays in its box."""
    opened = visit.read_file(o.BENCHMARK_FILE)
    if opened is None and not visit.read(o.BENCHMARK).strip():
        return
    try:
        found = read_benchmark(visit.read(o.BENCHMARK) if opened is None else opened)
    except InputError as error:
        visit.notices.append(str(error))
        return
    visit.drop(o.BENCHMARK, o.REMEDIES, shared.MEASURED_FIRST, shared.CONTEXT)
    values = {
        shared.MEASURED.name: f"{1000 * found.token_seconds:.4g}",
        shared.MEASURED_FIRST.name: (first := found.first_token_seconds) and f"{1000 * first:.6g}",
        shared.USERS.name: found.users,
        shared.TOKENS_IN.name: found.input_tokens,
        shared.TOKENS_OUT.name: found.output_tokens,
    }
    visit.options |= {name: str(value) for name, value in values.items() if value}
