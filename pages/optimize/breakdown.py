"""Where one token's time goes, beside the remedies in the order of their gain."""

from inference.sizing.cautions import cautions, misfit, unmeasured
from inference.sizing.remedies import MORE_GPUS, Case, Gain, first_to_try, ranked
from inference.sizing.server_settings import setting_of
from inference.sizing.service import LAUNCHES, Timing
from inference.sizing.verdict import IMPOSSIBLE, judge
from inference.sizing.weights import HEAD
from pages.cost.case import Chosen
from pages.cost.case_controls import framed
from pages.optimize.reading import IN_A_SENTENCE, read_case, switch
from pages.optimize.waterfall import waterfall
from ui.components import widgets as w
from ui.state.page_visit import Facts, Slide, Visit
from viz.hardware import PART_COLOURS, times
from viz.markup import Child, Node, el
from viz.numbers import duration, percent

LEDE = (
    "A remedy can save only the time of the parts that it touches. So first find where the time"
    " goes, and then choose a remedy."
)


def show(visit: Visit, chosen: Chosen) -> Slide:
    case, remedies = read_case(visit, chosen)
    gains, service = ranked(case, remedies), case.remedied(remedies)
    rows = [_remedy(case, remedies, gain, remedies[:at]) for at, gain in enumerate(gains)]
    nothing = None if rows else w.note("None of our remedies would gain as much as 1% here.")
    measured = case.measured_first if case.is_prefill else case.measured
    aside = "on your time" if measured else "expected gain"
    panel = w.panel("Remedies", el("div.remedies", rows), nothing, aside=aside)
    picture = w.target("parts", waterfall(case, remedies))
    body = w.columns("1fr 290px", picture, w.target("remedies", panel))
    remarks = [*misfit(service.replica), *cautions(service.replica), *unmeasured(service)]
    if not service.plan.output_tokens and not case.is_prefill and service.plan.batch > 1:
        remarks.append("With 0 tokens out, no new prompts arrive.")
    best = first_to_try(gains, remedies)
    is_judged = case.measured and not case.is_prefill
    tries = [
        w.unfold("Show the settings", "settings"),
        w.unfold("Likely causes" if is_judged else "Paste a benchmark", "mine"),
    ]
    return Slide(
        LEDE,
        framed(visit, chosen, body, remarks),
        _finding(case, remedies, best),
        tries,
        {"name": chosen.name, **_facts(case, remedies)},
    )


def _remedy(case: Case, remedies: tuple[str, ...], gain: Gain, earlier: tuple[str, ...]) -> Node:
    name, setting = gain.remedy, setting_of(gain.remedy, case, earlier)
    return el(
        f"button.remedy.{'costly' * (name in MORE_GPUS)}",
        el("i"),
        el("span", el("b", setting.title), el("small", setting.assumes)),
        el("output", times(gain.factor)),
        go=switch(name, remedies),
        aria_pressed=str(name in remedies).lower(),
        key=name,
    )


def _largest(timing: Timing) -> Node:
    name = timing.bottleneck.name
    return w.strong(IN_A_SENTENCE[name], PART_COLOURS[name])


def _finding(case: Case, remedies: tuple[str, ...], best: Gain | None) -> Node:
    before, now = case.timing(), case.timing(remedies)
    what = "to the first token" if case.is_prefill else "per token"
    if remedies:
        gain, gpus = before.seconds / now.seconds, case.remedied(remedies).n_gpus
        return w.say(
            f"Your remedies change {duration(before.seconds)} {what} to {duration(now.seconds)},"
            " which is ",
            w.strong(times(gain), "generated"),
            " the speed",
            f", on {gpus:,} GPUs" * (gpus != case.service.n_gpus),
            ".",
        )
    advice: Child = None
    if best:
        title = setting_of(best.remedy, case).title
        title = title if title[:2].isupper() else title[0].lower() + title[1:]
        advice = [f" Try {title} first: about ", w.strong(times(best.factor), "generated"), "."]
    if case.measured and not case.is_prefill:
        verdict = judge(case.service, case.measured)
        gap = f", with {duration(verdict.unexplained_seconds)} unexplained"
        return w.say(
            f"Your {duration(case.measured)} is ",
            w.strong(verdict.words),
            gap * (verdict.unexplained_seconds > 0),
            ".",
            None if verdict.rating == IMPOSSIBLE else advice,
        )
    expected = case.service.first_token_time() if case.is_prefill else before
    return w.say(
        "We expect ",
        w.strong(duration(expected.seconds)),
        f" {what}, where the bound is {duration(expected.bound_seconds)}.",
        advice,
    )


def _facts(case: Case, remedies: tuple[str, ...]) -> Facts:
    timing, service = case.timing(remedies), case.remedied(remedies)
    expected = service.first_token_time() if case.is_prefill else service.token_time()
    bound, head = timing.bound_seconds, next(x for x in timing.bound if x.name == HEAD)

    def limited_by(limit: str) -> str:
        return percent(sum(x.seconds for x in timing.bound if x.limit == limit) / bound)

    return {
        "step": duration(bound),
        "expected": duration(expected.seconds),
        "largest": _largest(timing),
        "largest_share": percent(timing.bottleneck.seconds / bound),
        "head_share": percent(head.seconds / bound),
        "vocabulary": f"{service.plan.size.shape.vocab_size:,}",
        "memory_share": limited_by("memory"),
        "arithmetic_share": limited_by("arithmetic"),
        "n_kernels": f"{service.kernels:,}",
        "launches": duration(expected.losses[LAUNCHES]),
        "if_free": times(timing.seconds / (timing.seconds - timing.bottleneck.seconds)),
        "total_gain": times(case.timing().seconds / timing.seconds),
        "bound_gain": times(case.timing().bound_seconds / bound),
        "verdict": judge(case.service, case.measured).words if case.measured else "not given",
    }
