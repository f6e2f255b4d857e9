"""A visitor's own measurement, and the settings that switch each remedy on."""

from urllib.parse import urlencode

from inference.sizing.calibration import TOKEN_RANGE
from inference.sizing.remedies import Case, Gain, ranked
from inference.sizing.server_settings import VERSIONS, benchmark_commands, setting_of
from inference.sizing.service import Service
from inference.sizing.verdict import judge
from pages.cost.options import CASE_OPTIONS
from pages.optimize import options as o
from pages.optimize.reading import read_case
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.hardware import times
from viz.markup import Go, Node, el, go
from viz.numbers import duration, plural

SHOWN_ON = {  # the page that shows how a remedy works, and its options
    "fp8": ("quantization", {}),
    "weights": ("quantization", {}),
    "cache": ("cache", {"view": "round"}),
    "speculation": ("speculation", {}),
    "reuse": ("cache", {"view": "reuse"}),
    "separate": ("serving", {"view": "chunks"}),
}


def mine(visit: Visit) -> Node:
    case, _ = read_case(visit)
    hint = "============ Serving Benchmark Result ============"
    paste = w.stack(
        controls.area(o.BENCHMARK, visit.read(o.BENCHMARK), 4, hint),
        w.row(w.pill("Read it", go()), controls.upload(o.BENCHMARK_FILE, "Open its file")),
        w.note(
            "We read the result of vllm bench serve and of SGLang's benchmark. It gives the users,"
            " the tokens and both times. Choose the model and the GPUs yourself."
        ),
    )
    if case.measured is None:
        return w.stack(paste, _commands(case.service))
    verdict, timing = judge(case.service, case.measured), case.service.token_time()
    plan, (low, high) = case.service.plan, timing.spread(TOKEN_RANGE)
    causes = [el("li", el("b", x.cause), " ", x.test) for x in verdict.causes]
    gap = verdict.unexplained_seconds
    return w.stack(
        el(
            "p.summary",
            f"Your {duration(case.measured)} per token is ",
            w.strong(verdict.words),
            f". For {plural(plan.batch, 'user')} with {plan.input_tokens:,} tokens in and"
            f" {plan.output_tokens:,} out we expect {duration(timing.seconds)}, and eight in ten"
            f" servers take {duration(low)} to {duration(high)}.",
            f" That leaves {duration(gap)} unexplained." * (gap > 0),
            role="status",
        ),
        w.heading("What could explain the difference, and how to test it"),
        el("ol.causes", causes),
        paste,
    )


def settings(visit: Visit) -> Node:
    case, remedies = read_case(visit)
    gains = ranked(case, remedies)
    return w.stack(
        [_setting(visit, case, gain, remedies[:at]) for at, gain in enumerate(gains)],
        w.note(
            f"These settings are those of {VERSIONS}. Both servers also use CUDA graphs, tiled"
            " attention and continuous batching by default, which the expected time assumes."
        ),
        _commands(case.service),
    )


def _setting(visit: Visit, case: Case, gain: Gain, earlier: tuple[str, ...]) -> Node:
    setting = setting_of(gain.remedy, case, earlier)
    page, options = SHOWN_ON.get(gain.remedy, ("cost", {"view": "devices"}))
    params: dict[str, str | None] = dict(options)
    if page == "cost":  # it takes the same case
        service = case.remedied((*earlier, gain.remedy))
        params |= {x.name: visit.options[x.name] for x in CASE_OPTIONS if x.shared and visit.has(x)}
        params |= {"gpus": str(service.plan.n_devices), "replicas": str(service.replicas)}
        params |= {"measured": None, "measured_first": None}
    link = el(
        "a",
        "See how it works",
        href=f"./{page}?{urlencode({name: x for name, x in params.items() if x})}",
        go=Go(params, page),
        aria_label=f"See how it works: {setting.title}",
    )
    default = "on by default" if setting.on_by_default else "off by default"
    return el(
        "section.server-setting",
        w.heading(f"{setting.title}: {times(gain.factor)}", [f"{default} · ", link]),
        el(
            "dl",
            (el("dt", "vLLM"), el("dd", el("code", setting.vllm))),
            (el("dt", "SGLang"), el("dd", el("code", setting.sglang))),
            (el("dt", "Risk to quality"), el("dd", setting.risk)),
        ),
        key=gain.remedy,
    )


def _commands(service: Service) -> Node:
    lines = [
        (el("dt", server), el("dd", el("code", command)))
        for server, command in benchmark_commands(service).items()
    ]
    return el(
        "section.server-setting", w.heading("Measure this workload on your server"), el("dl", lines)
    )
