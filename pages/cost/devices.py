"""Three ways to share a model between devices: what each one holds, and what crosses."""

from inference.sizing.cautions import cautions, unmeasured
from inference.sizing.deployment import LINK, Deployment
from inference.sizing.service import Service
from pages.cost.case import Chosen, example
from pages.cost.case_controls import framed
from pages.cost.figures import model_slice
from pages.cost.memory import does_not_fit
from pages.cost.options import PARALLELISM
from ui.components import controls
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, el, go
from viz.numbers import decimal_bytes, duration, memory, plural

LEDE = (
    "A model that is too large or too slow for one GPU can be shared between several. They must"
    " then exchange their results in every step."
)
DRAWN = 4
EXCHANGES = {"tensor": "all-reduce", "pipeline": "hand-over", "expert": "token exchange"}


def show(visit: Visit, chosen: Chosen) -> Slide:
    service, plan = chosen.service, chosen.service.replica
    n, used = plan.n_devices, plan.memory
    boxes = [_box(plan, device) for device in sorted({*range(min(n, DRAWN) - 1), n - 1})]
    if n > DRAWN:
        boxes.insert(-1, el("div.more", "…"))
    exchanges = plural(plan.exchanges, EXCHANGES[plan.parallelism])
    link = f"Interconnect, {decimal_bytes(plan.device.link)}/s: {exchanges} per step"
    if n == 1:
        offers = (w.pill(f"{count} GPUs", go(gpus=count)) for count in (2, 4, 8))
        boxes.append(el("div.more-gpus", w.note("Share the model between"), w.row(offers)))
    picture = el("div.gpus", el("div.boxes", boxes), el("p.link", link) if n > 1 else None)
    sending = duration(sum(part.seconds for part in plan.decode.parts if part.name == LINK))
    figures = w.sums(
        ("Weights per GPU", memory(used.weights)),
        ("KV cache per GPU", memory(used.cache)),
        ("Sent in a step", decimal_bytes(plan.bytes_sent(plan.group))),
        ("The bound of a step", duration(plan.decode.seconds)),
        ("Expected time per token", duration(service.token_time().seconds)),
        colour="generated",
    )
    kinds = controls.pills(PARALLELISM, plan.parallelism) if n > 1 else None
    panel = w.panel("Parallelism", kinds, figures, aside="calculated")
    body = w.columns("1fr 290px", w.target("gpus", picture), w.target("figures", panel))
    experts = example(sized="Qwen3-235B-A22B", gpus=8, batch=32, parallelism="expert")
    return Slide(
        LEDE,
        framed(visit, chosen, body, [*cautions(plan), *unmeasured(service) * (n > 1)]),
        _finding(service) if plan.fits else does_not_fit(plan),
        [w.pill("A mixture of experts", experts)],
        {"needed": memory(used.total), "link_time": sending, "exchanges": exchanges},
    )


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


def _finding(service: Service) -> Node:
    plan, expected = service.replica, duration(service.token_time().seconds)
    held = w.strong(memory(plan.memory.weights), "generated")
    if plan.n_devices == 1:
        return w.say("One GPU holds all ", held, " of weights, so nothing crosses an interconnect.")
    if plan.cache_copies > 1:
        return w.say(
            f"{plan.n_devices:,} GPUs cannot split so few KV heads, so the KV cache is stored ",
            w.strong(f"{plan.cache_copies:.3g} times", "generated"),
            f". We expect {expected} per token.",
        )
    return w.say("Each GPU holds up to ", held, f" of weights. We expect {expected} per token.")
