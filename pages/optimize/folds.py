"""The arithmetic behind the bound, the expected time and each remedy's gain."""

import pandas as pd

from inference.sizing import service as causes
from inference.sizing.calibration import CREDIT, FITTED, N_MEASUREMENTS
from inference.sizing.remedies import amdahl as amdahls_law
from inference.sizing.remedies import ranked
from inference.sizing.server_settings import setting_of
from inference.sizing.service import Service
from pages.optimize.options import ACCEPTANCE, REUSED
from pages.optimize.reading import read_case
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.state.page_visit import Visit
from viz.markup import Node
from viz.numbers import duration


def amdahl(visit: Visit) -> Node:
    case, remedies = read_case(visit)
    rows = []
    for at, gain in enumerate(ranked(case, remedies)):
        share, speedup = round(gain.share, 5), float(f"{gain.speedup:.5g}")
        rows.append(
            (
                setting_of(gain.remedy, case, remedies[:at]).title,
                *(share, speedup, amdahls_law(share, speedup)),
                1 / (1 - share) if share < 1 else None,
                gain.of_bound,
            )
        )
    formats = {
        "share touched, p": ".5f",
        "made faster by, s": ",.5g",
        "gain": ",.2f",
        "if that share took no time": ",.2f",
        "gain of the bound alone": ",.2f",
    }
    return w.stack(
        w.say(
            "A remedy makes a share p of the time s times faster, and leaves the rest as it was."
            " Amdahl's law gives the gain of the whole. However large s becomes, the gain stays"
            " below 1 ÷ (1 − p)."
        ),
        w.formula("gain = 1 ÷ ((1 − p) + p ÷ s)"),
        table(pd.DataFrame(rows, columns=["remedy", *formats]), "gains", formats),
        w.note(
            "Each remedy is compared with those that you switched on before it, so their gains"
            " multiply to the total. Two gains rest on these assumptions about your requests:"
        ),
        w.row(
            controls.field(ACCEPTANCE, case.acceptance, width=170),
            controls.field(REUSED, case.reused, width=190),
        ),
    )


def formulas(visit: Visit) -> Node:
    case, remedies = read_case(visit)
    service = case.remedied(remedies)
    timing = service.first_token_time() if case.is_prefill else service.token_time()
    each = 1 if case.is_prefill else service.tokens_per_pass
    parts = pd.DataFrame(
        [
            (x.name, x.bytes / 1e6, x.flops / 1e9, x.seconds * each * 1000, x.limit)
            for x in timing.bound
        ],
        columns=["part, on one GPU", "MB", "GFLOP", "ms", "limited by"],
    )
    shared = f" A pass gives {each:.2f} tokens, so its times are divided by that." * (each > 1)
    lines = [
        (f"{name}: {_formula(name, service)}", duration(seconds))
        for name, seconds in timing.terms.items()
    ]
    return w.stack(
        w.heading("The bound"),
        w.formula("time of a part = max(bytes ÷ memory bandwidth, FLOP ÷ FLOP per second)"),
        table(parts, "parts", {"MB": ",.1f", "GFLOP": ",.2f", "ms": ",.3f"}),
        w.say(
            "A part is memory-bound if the first is larger, and compute-bound if the second is. A"
            " matrix is read once per pass, and takes 2 FLOP per weight and token. Full attention"
            " reads each user's KV cache. The projections are the matrices that make queries, keys"
            " and values, and the output matrix.",
            shared,
        ),
        w.heading("The expected time"),
        w.sums(*lines, ("Expected", duration(timing.seconds)), colour="generated"),
        w.note(
            f"The constants were fitted to {N_MEASUREMENTS:,} measurements of vLLM, SGLang and"
            f" TensorRT-LLM on H100s and H200s, published by {CREDIT}. The number of kernels is"
            " estimated from the kinds of layer."
        ),
    )


def _formula(cause: str, service: Service) -> str:
    plan, prompt = service.replica, duration(service.prompt_seconds())
    tokens = plan.group * service.tokens_checked
    peak = (
        f"the same parts at {FITTED.bandwidth:.0%} of the bandwidth, {FITTED.link:.0%} of the"
        f" interconnect and {FITTED.arithmetic:.0%} of the arithmetic"
        f" ({FITTED.low_bit_arithmetic:.0%} in FP8, {FITTED.expert_arithmetic:.0%} in experts),"
        " less the bound"
    )
    return {
        causes.BOUND: "the sum of the parts",
        causes.UNREACHED: peak,
        causes.PEAK: peak,
        causes.LAUNCHES: f"{service.kernels:,} kernels × {duration(FITTED.kernel)}",
        causes.EXCHANGES: f"{service.exchanges:,} exchanges × {duration(FITTED.kernel)}",
        causes.USERS: f"{tokens:,} tokens to schedule and sample × {duration(FITTED.user)}",
        causes.DRAFTING: f"{causes.GUESSES} guesses × (one layer + the output head)",
        causes.PAUSES: f"{plan.batch - 1:,} prompts × {prompt} ÷ {plan.output_tokens:,} tokens",
        causes.REQUEST: "a fitted constant",
        causes.TRANSFER: "the prompt's cache ÷ the speed of the network",
        causes.QUEUE: f"{FITTED.prompts_ahead:g} × log₂ {plan.batch:,} prompts of {prompt} +"
        f" {FITTED.steps_waited:g} × (1 − 1 ÷ {plan.batch:,}) decode steps + one token's pauses",
    }[cause]
