"""Three ways to share a model between devices: what each one holds, and what crosses."""

from inference.sizing.deployment import LINK, PARALLELISMS, Deployment
from pages.cost.choices import Choices
from pages.cost.views import View, does_not_fit
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.hardware import model_slice, speed
from viz.markup import Node, el, go
from viz.numbers import decimal_bytes, duration, memory, plural

DRAWN = 4
EXCHANGES = {"tensor": "all-reduce", "pipeline": "hand-over", "expert": "token exchange"}


def link_seconds(plan: Deployment) -> float:
    return sum(part.seconds for part in plan.decode.parts if part.name == LINK)


def devices_view(_: Visit, __: Choices, plan: Deployment) -> View:
    n, step, used = plan.n_devices, plan.decode, plan.memory
    boxes = [_box(plan, device) for device in sorted({*range(min(n, DRAWN) - 1), n - 1})]
    if n > DRAWN:
        boxes.insert(-1, el("div.more", "…"))
    exchanges = plural(plan.exchanges, EXCHANGES[plan.parallelism])
    link = f"Interconnect, {decimal_bytes(plan.device.link)}/s: {exchanges} per step"
    if n == 1:
        offers = (w.pill(f"{count} GPUs", go(gpus=count)) for count in (2, 4, 8))
        boxes.append(el("div.more-gpus", w.note("Share the model between"), w.row(offers)))
    picture = el(
        "div.gpus",
        el("div.boxes", boxes),
        el("p.link", link) if n > 1 else None,
        data_part="gpus",
    )
    figures = w.sums(
        ("Weights per GPU", memory(used.weights)),
        ("KV cache per GPU", memory(used.cache)),
        ("Copies of the KV cache", f"{plan.cache_copies:.3g}"),
        ("Users that a GPU works on at once", f"{plan.group:,}"),
        ("Sent in a decode step", decimal_bytes(plan.bytes_sent(plan.group))),
        ("Time on the interconnect", duration(link_seconds(plan))),
        ("Time of the whole step", duration(step.seconds)),
        ("Throughput", f"{speed(step.tokens_per_second)} tokens/s"),
        colour="generated",
    )
    kinds = w.tabs("parallelism", {x: x.capitalize() for x in PARALLELISMS}, plan.parallelism)
    panel = w.panel("Parallelism", kinds, figures, aside="calculated bounds")
    return picture, panel, _finding(plan) if plan.fits else does_not_fit(plan)


def _box(plan: Deployment, device: int) -> Node:
    n, shape, (heads, kv_heads, _) = plan.n_devices, plan.size.shape, plan.heads
    start, end = device / n, (device + 1) / n

    def own(noun: str, count: int, is_copied: bool = False) -> str:
        first, stop = count * device // n, count * (device + 1) // n
        last = max(first, stop - 1) if is_copied else stop - 1
        if last < first:
            return f"no {noun}"
        return f"{noun} {first}" if first == last else f"{noun}s {first}–{last}"

    if n == 1:
        held = ["all layers", "all heads", "all users"]
    elif plan.parallelism == "tensor":
        is_latent = any(layer.latent for layer in plan.size.layers)
        cache = "the whole latent" if is_latent else own("KV head", kv_heads, is_copied=True)
        held = [own("head", heads), cache, f"1/{n} of each FFN"]
    elif plan.parallelism == "pipeline":
        held = [own("layer", len(shape.layers)), "with their caches", "each user in turn"]
    elif shape.n_experts:
        held = [own("expert", shape.n_experts), "a copy of the rest", own("user", plan.batch)]
    else:
        held, start, end = ["a whole copy", "no experts", own("user", plan.batch)], 0, 1
    return el(
        "div.gpu",
        el("b", f"GPU {device}"),
        model_slice(plan.parallelism, start, end),
        [el("span", words) for words in held],
    )


def _finding(plan: Deployment) -> Node:
    step, held = plan.decode, w.strong(memory(plan.memory.weights), "generated")
    if plan.n_devices == 1:
        return w.say("One GPU holds all ", held, " of weights, so nothing crosses an interconnect.")
    if plan.cache_copies > 1:
        return w.say(
            f"{plan.n_devices:,} GPUs cannot split {plural(plan.heads[1], 'KV head')}, so the KV"
            " cache is stored ",
            w.strong(f"{plan.cache_copies:.3g} times", "generated"),
            f". A step takes at least {duration(step.seconds)}.",
        )
    return w.say(
        "Each GPU holds up to ",
        held,
        f" of weights. A step takes at least {duration(step.seconds)}, of which"
        f" {duration(link_seconds(plan))} go to the interconnect.",
    )
