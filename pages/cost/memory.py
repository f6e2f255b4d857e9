"""What a GPU must hold, and how many users that leaves room for."""

from dataclasses import replace

import numpy as np

from inference.sizing.cautions import cautions
from inference.sizing.deployment import Deployment
from inference.sizing.size import Size
from pages.cost.case import PASTED, Chosen, example, size_of
from pages.cost.case_controls import OPEN_OWN, framed
from pages.cost.figures import memory_bar
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.charts import Series, lines
from viz.hardware import speed
from viz.markup import Child, Node
from viz.numbers import memory, plural, short_count
from viz.theme import axis

LEDE = (
    "A GPU must hold the model's weights and every user's KV cache. So its memory decides how many"
    " users it can serve at once."
)
COMPARED = (("Llama-3.1-70B", "ink", "dash"), ("Qwen3.5-27B", "neutral", "dot"))


def show(visit: Visit, chosen: Chosen) -> Slide:
    plan = chosen.service.replica
    size, bare = plan.size, replace(plan, allowance=0)
    label = PASTED if chosen.model == PASTED else chosen.name
    series = [_growth(label, size, plan, "key", "solid")] + [
        _growth(name, size_of(visit, name), plan, *style)
        for name, *style in COMPARED
        if name != chosen.model
    ]
    log = {"type": "log", "dtick": 1, "exponentformat": "none", "separatethousands": True}
    figure = lines(series, axis("context, tokens", **log), axis("GiB per user", **log), False)
    sequence = memory(size.sequence_bytes(plan.context, plan.cache_bits))
    is_sparse = size.active_parameters < size.parameters
    figures = w.sums(
        ("Parameters", f"{size.parameters:,}"),
        ("Active for one token", short_count(size.active_parameters)) if is_sparse else None,
        (f"Weights in {plan.weights.name}", memory(plan.weight_bytes)),
        ("KV cache per token", f"{size.kv_bytes_per_token * plan.cache_bits // 16:,} bytes"),
        ("Recurrent state per user", memory(size.state_bytes)) if size.state_bytes else None,
        (f"One sequence of {plan.context:,}", sequence),
        ("Largest batch", f"{plan.largest_batch:,}"),
        colour="generated",
    )
    left = w.stack(
        w.target("memory", w.stack(_bar_heading(chosen, plan), memory_bar(plan))),
        w.chart(figure, "Cache memory against context length for several models"),
    )
    panel = w.target("figures", w.panel(label, figures, aside="calculated"))
    facts = {
        "parameters": short_count(size.parameters),
        "weight_bits": str(plan.weights.nominal_bits),
        "weights": memory(plan.weight_bytes),
        "device_memory": memory(plan.device.memory),
        "sequence": sequence,
        "largest_batch": f"{plan.largest_batch:,}",
        "caches": memory(plan.memory.cache),
    }
    return Slide(
        LEDE,
        framed(visit, chosen, w.columns("1fr 290px", left, panel), cautions(plan)),
        _finding(plan, bare) if plan.fits else does_not_fit(plan),
        [w.pill("70B for 32 users", example(sized="Llama-3.1-70B", batch=32)), OPEN_OWN],
        facts,
    )


def _bar_heading(chosen: Chosen, plan: Deployment) -> Node:
    many = chosen.service.n_gpus > 1
    title = f"{'Each' if many else 'One'} {chosen.gpu_name}: {memory(plan.device.memory)}"
    return w.heading(
        title, w.strong("fits", "value") if plan.fits else w.strong("too small", "key")
    )


def _growth(name: str, size: Size, plan: Deployment, colour: str, dash: str) -> Series:
    longest = max(2000, size.window or 0, plan.context)
    contexts = np.geomspace(1000, longest, 30).astype(int).tolist()
    sizes = [size.sequence_bytes(context, plan.cache_bits) / 2**30 for context in contexts]
    return Series(name, contexts, sizes, colour, dash=dash)


def _finding(plan: Deployment, bare: Deployment) -> Node:
    return w.say(
        "There is room for ",
        w.strong(plural(plan.largest_batch, "sequence"), "generated"),
        f" of {plan.context:,} tokens, or {bare.largest_batch:,} without the allowance. In a batch"
        f" of {plan.batch:,}, each gets at most {speed(1 / plan.decode.seconds)} tokens/s.",
    )


def does_not_fit(plan: Deployment) -> Node:
    fewest, used = plan.fewest_devices, plan.memory
    is_sparse = plan.size.active_parameters < plan.size.parameters
    ending: Child = f"No number of them is enough with {plan.parallelism} parallelism."
    if fewest:
        ending = ["It fits on ", w.strong(plural(fewest, "GPU"), "generated"), "."]
    return w.say(
        f"A batch of {plan.batch:,} needs ",
        w.strong(memory(used.total), "key"),
        f" on a GPU that has {memory(plan.device.memory)}",
        ", since idle experts take memory too" * (is_sparse and used.weights > plan.device.memory),
        ". ",
        ending,
    )
