"""One pass part by part, beside the remedies in the order of their gain."""

from urllib.parse import urlencode

from inference.sizing.deployment import Part, Step
from inference.sizing.remedies import DRAFTING, Case, Gain, gain_of, ranked
from inference.sizing.work import HEAD
from pages.cost.choices import LASTING, Choices
from pages.optimize.case import IN_A_SENTENCE, WORDS, View, setting, switch, times
from ui.components import widgets as w
from ui.state.page_visit import Facts, Visit
from viz.hardware import PART_COLOURS, operations, speed, time_strips
from viz.markup import Child, Go, Node, el
from viz.numbers import decimal_bytes, duration, percent

COLUMNS = ("part", "bytes", "FLOP", "time", "share", "limited by")


def breakdown_view(visit: Visit, _: Choices, case: Case, remedies: tuple[str, ...]) -> View:
    step, gains = case.step(remedies), ranked(case, remedies)
    steps = {"before": case.step(), "now": step} if remedies else {"now": step}
    strips = w.chart(time_strips(steps, step.tokens), "The time of each part, end to end")
    picture = w.stack(w.target("strip", strips), w.target("parts", _table(case, remedies, step)))
    best = max(1.0, *(gain.factor for gain in gains))
    rows = [_remedy(visit, case, remedies, gain, best) for gain in gains]
    panel = w.panel("Remedies", el("div.remedies", rows), aside="at best; click to switch one on")
    advice = next((x for x in gains if x.remedy not in (*remedies, "batching")), None)
    return View(
        picture,
        w.target("remedies", panel),
        _finding(case, remedies, step, advice),
        _facts(case, remedies, step),
    )


def _table(case: Case, remedies: tuple[str, ...], step: Step) -> Node:
    def row(part: Part) -> Node:
        is_work = part.name != DRAFTING
        cells = (
            decimal_bytes(part.bytes) if is_work else "",
            operations(part.flops) if part.flops else "",
            duration(part.seconds),
            percent(part.seconds / step.seconds),
            part.limit,
        )
        name = el("th", el(f"i.{PART_COLOURS[part.name]}"), part.name, scope="row")
        kind = f"tr.{'largest' * (part == step.bottleneck)}"
        return el(kind, name, [el("td", cell) for cell in cells])

    plan = case.deployed(remedies)
    title = "One pass" + ", per GPU" * (plan.n_devices > 1 and plan.parallelism != "pipeline")
    total = (
        el("th", title, scope="row"),
        el("td", "calculated", colspan=2),
        el("td", duration(step.seconds)),
        el("td", f"{speed(step.tokens_per_second)} tokens/s", colspan=2),
    )
    return el(
        "table.parts",
        el("thead", el("tr", [el("th", name, scope="col") for name in COLUMNS])),
        el("tbody", map(row, step.parts)),
        el("tfoot", el("tr", total)),
    )


def _remedy(visit: Visit, case: Case, remedies: tuple[str, ...], gain: Gain, best: float) -> Node:
    name, words = gain.remedy, WORDS[gain.remedy]
    reach = max(0, gain.factor - 1) / (best - 1 or 1)
    button = el(
        "button",
        el("i"),
        el("span", el("b", words.title), el("small", setting(name, case, remedies))),
        el("span.reach", el("span", style=f"width:{reach:.1%}")),
        el("output", times(gain.factor)),
        go=switch(name, remedies),
        aria_pressed=str(name in remedies).lower(),
    )
    options = words.options
    if name == "devices":  # the cost page takes the same case
        kept = {key: visit.options[key] for key in LASTING if key in visit.options}
        options = kept | options | {"gpus": str(case.deployed([name]).n_devices)}
    link = el(
        "a",
        "see",
        href=f"./{words.page}?{urlencode(words.options)}",
        go=Go(dict(options), words.page, reveal=options.get("open")),
        aria_label=f"See {words.in_a_sentence} on the {words.page} page",
    )
    is_idle = gain.factor < 1.005 and name not in remedies
    return el(
        f"div.remedy.{name * (name == 'batching')}.{'idle' * is_idle}", button, link, key=name
    )


def _largest(step: Step) -> tuple[Node, str]:
    part = step.bottleneck
    named = w.strong(IN_A_SENTENCE[part.name], PART_COLOURS[part.name])
    return named, percent(part.seconds / step.seconds)


def _finding(case: Case, remedies: tuple[str, ...], step: Step, advice: Gain | None) -> Node:
    (named, share), limit = _largest(step), step.bottleneck.limit
    bound = {"memory": ", memory-bound", "arithmetic": ", compute-bound"}.get(limit, "")
    ending: Child = None
    if remedies:
        gain = step.tokens_per_second / case.step().tokens_per_second
        ending = [" Your remedies give at most ", w.strong(times(gain)), " the tokens per second."]
    elif advice and advice.factor >= 1.005:
        words = f" Each user gains most from {WORDS[advice.remedy].in_a_sentence}: up to "
        ending = [words, w.strong(times(advice.factor)), "."]
    return w.say(
        f"The largest cost is {'now ' * bool(remedies)}", named, f" ({share}{bound}).", ending
    )


def _facts(case: Case, remedies: tuple[str, ...], step: Step) -> Facts:
    named, share = _largest(step)
    weights = gain_of(case, "weights", remedies)
    head = next(part for part in step.parts if part.name == HEAD)
    slowest = step.bottleneck

    def limited_by(limit: str) -> str:
        return percent(sum(x.seconds for x in step.parts if x.limit == limit) / step.seconds)

    return {
        "step": duration(step.seconds),
        "largest": named,
        "largest_share": share,
        "head_share": percent(head.seconds / step.seconds),
        "vocabulary": f"{case.deployment.size.shape.vocab_size:,}",
        "memory_share": limited_by("memory"),
        "arithmetic_share": limited_by("arithmetic"),
        "if_free": times(step.seconds / (step.seconds - slowest.seconds)),
        "weights_gain": times(weights.factor),
        "weights_share": percent(weights.share),
        "weights_on": "weights" in remedies,
        "switch_weights": switch("weights", remedies),
    }
