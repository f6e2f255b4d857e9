"""What a deployment holds, and how fast and how dear it is."""

from dataclasses import replace

import numpy as np

from inference.sizing.deployment import Deployment
from inference.sizing.size import Size
from pages.cost.choices import PASTED, Choices, size_of
from ui.components import widgets as w
from ui.state.page_visit import Visit
from viz.charts import Series, lines
from viz.hardware import speed, trade_off
from viz.markup import Child, Node, el
from viz.numbers import (
    decimal_bytes,
    digits,
    duration,
    memory,
    plural,
    short_count,
)
from viz.theme import axis

View = tuple[Node, Node, Node]  # the picture, the panel of figures, the finding
DEFAULT = "Llama-3.1-8B"
PRICE = 2.0  # dollars per GPU and hour: an example, for the visitor to replace
COMPARED = (
    ("Llama-3.1-70B", "ink", "solid"),
    ("Qwen3.5-27B", "muted", "dash"),
    ("DeepSeek-V3", "neutral", "dot"),
)


def read_price(visit: Visit) -> float:
    if "price" in visit.options:
        visit.options["price"] = visit.options["price"].replace("$", "").strip()
    return visit.number("price", PRICE, 0, 1e6)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${digits(amount, 3)}"


def memory_view(visit: Visit, chosen: Choices, plan: Deployment) -> View:
    size, bare = plan.size, replace(plan, allowance=0)
    label = PASTED if chosen.model == PASTED else chosen.name
    series = [_growth(label, size, plan, "key", "solid")] + [
        _growth(name, size_of(visit, name), plan, *style)
        for name, *style in COMPARED
        if name != chosen.model
    ]
    log = {"type": "log", "dtick": 1, "exponentformat": "none", "separatethousands": True}
    figure = lines(series, axis("context, tokens", **log), axis("GiB per user", **log), False)
    figure.layout.legend = {"x": 1.01, "y": 1, "font": {"size": 13}}
    is_sparse = size.active_parameters < size.parameters
    figures = w.sums(
        ("Parameters", f"{size.parameters:,}"),
        ("Active for one token", short_count(size.active_parameters)) if is_sparse else None,
        ("Weights", memory(size.weight_bytes(plan.weight_bits))),
        ("KV cache per token", f"{size.kv_bytes_per_token * plan.cache_bits // 16:,} bytes"),
        ("Recurrent state per user", memory(size.state_bytes)) if size.state_bytes else None,
        (
            f"One sequence of {plan.context:,}",
            memory(size.sequence_bytes(plan.context, plan.cache_bits)),
        ),
        (f"Fewest GPUs for {plural(plan.batch, 'user')}", str(plan.fewest_devices or "none fits")),
        ("Largest batch, with the allowance", f"{plan.largest_batch:,}"),
        ("Largest batch beside the weights alone", f"{bare.largest_batch:,}"),
        colour="generated",
    )
    return (
        w.chart(figure, "Cache memory against context length for several models"),
        w.panel(label, figures, aside="calculated"),
        _memory_finding(plan, bare),
    )


def _growth(name: str, size: Size, plan: Deployment, colour: str, dash: str) -> Series:
    longest = max(2000, size.window or 0, plan.context)
    contexts = np.geomspace(1000, longest, 30).astype(int).tolist()
    sizes = [size.sequence_bytes(context, plan.cache_bits) / 2**30 for context in contexts]
    return Series(name, contexts, sizes, colour, dash=dash)


def _memory_finding(plan: Deployment, bare: Deployment) -> Node:
    if not plan.fits:
        return does_not_fit(plan)
    return w.say(
        "Beside the weights alone there is room for ",
        w.strong(plural(bare.largest_batch, "sequence"), "generated"),
        f" of {plan.context:,} tokens. In a batch of {plan.batch:,}, each gets at most"
        f" {speed(1 / plan.decode.seconds)} tokens per second.",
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


def speed_view(visit: Visit, _: Choices, plan: Deployment) -> View:
    step, prefill, price = plan.decode, plan.prefill, read_price(visit)
    top = max(16, 4 * plan.largest_batch, plan.batch).bit_length()
    batches = sorted({2**power for power in range(min(top, 20))} | {plan.batch})
    figure = trade_off([replace(plan, batch=batch) for batch in batches], plan.batch)
    cost, shape = dollars(plan.price_per_million(step, price)), plan.size.shape
    experts = f"{shape.experts_read(plan.batch):.1f} of {shape.n_experts}"
    figures = w.sums(
        ("Prefill: time to first token", duration(prefill.seconds)),
        ("Experts read per layer", experts) if shape.n_experts else None,
        ("Read in one decode step", decimal_bytes(plan.bytes_per_step)),
        ("Time of that step", duration(step.seconds)),
        ("Speed per user", f"{speed(1 / step.seconds)} tokens/s"),
        ("Throughput", f"{speed(step.tokens_per_second)} tokens/s"),
        ("A million prompt tokens", dollars(plan.price_per_million(prefill, price))),
        ("A million new tokens", cost),
        colour="generated",
    )
    typed = el("div.price", w.field("Dollars per GPU and hour", "price", f"{price:.10g}"))
    finding = w.say(
        f"At {dollars(price)} per GPU and hour, a batch of {plan.batch:,} makes at most"
        f" {speed(step.tokens_per_second)} tokens per second, so a million cost at least ",
        w.strong(cost, "generated"),
        ".",
    )
    picture = w.stack(
        w.chart(figure, "Speed per user against throughput, as the batch grows", "batch"),
        w.note("Each point is a batch size; click one. Hollow points do not fit in memory."),
    )
    return (
        w.target("trade-off", picture),
        w.panel("At best", figures, typed, aside="calculated bounds"),
        finding if plan.fits else does_not_fit(plan),
    )
