"""Memory, speed and price of any model on any devices, calculated from its config."""

from dataclasses import replace

from inference import InputError
from inference.analyses.cost import cautions
from inference.sizing.deployment import Deployment
from pages.cost import devices, folds, views
from pages.cost.choices import LASTING, Choices, controls, own_fold, read_choices, size_of
from pages.cost.views import DEFAULT
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.placeholders import part
from ui.state.page_visit import Facts, Fold, Page, Slide, Visit
from viz.hardware import memory_bar, speed
from viz.markup import Child, Node, el, go
from viz.numbers import decimal_bytes, duration, memory, plural, short_count

LEDE = (
    "A GPU must hold the model's weights and every user's KV cache, and read them again for each"
    " new token. That sets the speed and the price."
)
VIEWS = {
    "memory": ("Memory", views.memory_view),
    "speed": ("Speed and price", views.speed_view),
    "devices": ("Several GPUs", devices.devices_view),
}


def show(visit: Visit) -> Slide:
    chosen, view = read_choices(visit, DEFAULT), visit.choice("view", list(VIEWS))
    tries = [
        w.pill("70B for 32 users", go(sized="Llama-3.1-70B", config=None, batch=32, context=None)),
        w.pill("A mixture of experts", go(sized="Qwen3-235B-A22B", config=None)),
        w.pill("128,000 tokens", go(context=128000)),
        w.pill("The model you are running", go(sized=visit.run.model, config=None)),
        w.upload("Open a config.json", "config_file"),
        w.unfold("Your own model or GPU", "own"),
        w.unfold("Split a real layer", "split"),
    ]
    try:
        plan = chosen.deployed(size_of(visit, chosen.model))
    except InputError:  # asked again as a part, it becomes a message with its way out
        refusal = part(visit, lambda _: w.say(size_of(visit, chosen.model).model_type))
        return Slide(LEDE, w.stack(controls(chosen), refusal), w.say(), tries)
    picture, figures, finding = VIEWS[view][1](visit, chosen, plan)
    remarks = " ".join([*cautions(plan), *plan.size.notes])
    left = w.stack(
        w.target("memory", w.stack(_bar_heading(chosen, plan), memory_bar(plan))),
        w.tabs("view", {name: title for name, (title, _) in VIEWS.items()}, view),
        picture,
    )
    body = w.stack(
        controls(chosen),
        w.columns("1fr 330px", left, w.target("figures", figures)),
        w.note(remarks) if remarks else None,
    )
    return Slide(LEDE, el("div.stack.cost", body), finding, tries, _facts(visit, chosen, plan))


def _bar_heading(chosen: Choices, plan: Deployment) -> Node:
    many, fewest, more = plan.n_devices > 1, plan.fewest_devices, plan.largest_batch - plan.batch
    title = f"{'Each' if many else 'One'} {chosen.gpu_name}: {memory(plan.device.memory)}"
    room = f", with room for {plural(more, 'more user')}"
    verdict: Child = [w.strong("fits", "value"), room * (more > 0)]
    if not plan.fits:
        remedy = f"; needs {plural(fewest, 'GPU')}" if fewest else ""
        verdict = w.strong(f"does not fit{remedy}", "key")
    return w.heading(title, [f"{plan.parallelism} · " * many, verdict])


def _facts(visit: Visit, chosen: Choices, plan: Deployment) -> Facts:
    size, step, price = plan.size, plan.decode, views.read_price(visit)
    alone = replace(plan, batch=1).decode
    return {
        "name": chosen.name,
        "gpu": chosen.gpu_name,
        "gpus": plural(plan.n_devices, "GPU"),
        "users": plural(plan.batch, "user"),
        "context": f"{plan.context:,}",
        "parameters": short_count(size.parameters),
        "weight_bits": str(plan.weight_bits),
        "weights": memory(size.weight_bytes(plan.weight_bits)),
        "device_memory": memory(plan.device.memory),
        "sequence": memory(size.sequence_bytes(plan.context, plan.cache_bits)),
        "largest_batch": f"{plan.largest_batch:,}",
        "caches": memory(plan.memory.cache),
        "needed": memory(plan.memory.total),
        "read": decimal_bytes(plan.bytes_per_step),
        "bandwidth": f"{decimal_bytes(plan.device.bandwidth)}/s",
        "step": duration(step.seconds),
        "per_user": speed(1 / step.seconds),
        "throughput": speed(step.tokens_per_second),
        "price": views.dollars(price),
        "cost": views.dollars(plan.price_per_million(step, price)),
        "cost_alone": views.dollars(plan.price_per_million(alone, price)),
        "link_time": duration(devices.link_seconds(plan)),
    }


PAGE = Page(
    "cost",
    "Cost",
    "What does it take to serve a large model?",
    show,
    [
        Fold("own", "Your own model or GPU", lambda visit: own_fold(visit, DEFAULT)),
        Fold("all", "All models side by side", folds.all_models),
        Fold("split", "Tensor parallelism on a real layer", folds.split),
        Fold("formulas", "The formulas, and what they leave out", folds.formulas),
        code_fold(
            "model.tensor_parallel:attention_slice",
            "model.tensor_parallel:ffn_slice",
            "model.tensor_parallel:all_reduce",
            "sizing.work:work_of",
            "sizing.devices:Device",
        ),
    ],
    lasting=(*LASTING, "price"),
)
