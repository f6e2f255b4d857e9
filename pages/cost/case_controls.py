"""The sentence in which a case is chosen, and the fold with its rarer settings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from inference import InputError
from inference.sizing.known import KNOWN
from inference.sizing.size import Size
from pages.cost import options as o
from pages.cost.case import Chosen, read_chosen, read_device, read_model, read_tokens
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.state.options import Choice, Integer, Option
from ui.state.page_visit import Fold, Slide, Visit
from ui.state.presets import short_name
from viz.markup import Child, Node, el, go
from viz.numbers import duration, memory, short_count


def sentence(visit: Visit, size: Size | None, without: Collection[Option[Any]] = ()) -> Node:
    """`without` are the options that do nothing in this view."""
    model, (read, made) = read_model(visit), read_tokens(visit)
    names = {name: name if name in KNOWN else short_name(name) for name in (*KNOWN, model)}
    models = Choice(o.SIZED.name, o.SIZED.label, choices=names)

    def count(option: Integer, value: int | None = None) -> Node:
        value = visit.read(option) if value is None else value
        digits = f"--digits:{len(option.format(value))}"
        return el("span.count", controls.field(option, value), style=digits)

    gpus = count(o.GPUS), "×", controls.select(o.GPU, visit.read(o.GPU))
    copies = (count(o.REPLICAS), "replicas of") if visit.read(o.REPLICAS) > 1 else ()
    users = "user" if visit.read(o.USERS) == 1 else "users"
    phrases: list[tuple[Option[Any], Child]] = [
        (o.SIZED, controls.select(models, model, go(config=None))),
        (o.WEIGHTS, ("in", _weights(visit, size))),
        (o.GPU, ("on", copies, gpus)),
        (o.USERS, ("for", count(o.USERS), f"{users},")),
        (o.TOKENS_IN, (count(o.TOKENS_IN, read), "tokens in,")),
        (o.TOKENS_OUT, (count(o.TOKENS_OUT, made), "out")),
    ]
    shown = (el("span.phrase", words) for option, words in phrases if option not in without)
    return el("div.case", shown, data_part="case")


def _weights(visit: Visit, size: Size | None) -> Node:
    own = size.published.name if size and not size.unknown_format else "as published"
    name, bits = visit.read(o.WEIGHTS), visit.read(o.WEIGHT_BITS)
    choices = {"": own} | {key: key for key in o.WEIGHTS.choices if key != own}
    if bits and not name:
        name = "bf16" if bits == "16" else f"{bits}-bit"
        choices |= {name: name} if name != own else {}
    return controls.select(
        replace(o.WEIGHTS, choices=choices), name * (name != own), go(weight_bits=None)
    )


def with_case(lede: str, show: Callable[[Visit, Chosen], Slide]) -> Callable[[Visit], Slide]:
    """A model that cannot be sized leaves the sentence on screen, so that another can be chosen."""

    def shown(visit: Visit) -> Slide:
        try:
            chosen = read_chosen(visit)
        except InputError:  # asked again as a part, it becomes a message with its way out
            refusal = part(visit, lambda _: w.say(read_chosen(visit).name))
            return Slide(lede, w.stack(sentence(visit, None), refusal), w.say(), [OPEN_OWN])
        return show(visit, chosen)

    return shown


def framed(
    visit: Visit,
    chosen: Chosen,
    body: Node,
    remarks: Sequence[str],
    without: Collection[Option[Any]] = (),
) -> Node:
    """The sentence, a view's picture, and whatever else of the case is not as usual."""
    plan = chosen.service.plan
    said = [
        f"With {plan.parallelism} parallelism." * (plan.parallelism != "tensor"),
        f"The KV cache has {plan.cache_bits} bits." * (plan.cache_bits != 16),
        *remarks,
        *(() if chosen.model in KNOWN else plan.size.notes),
    ]
    note = " ".join(filter(None, said))
    top = sentence(visit, plan.size, without)
    return el("div.stack.sized", top, body, w.note(note) if note else None)


def _own(visit: Visit) -> Node:
    device, config = read_device(visit), visit.read(o.CONFIG)
    typed: dict[Option[float], float] = {
        o.MEMORY: device.memory,
        o.BANDWIDTH: device.bandwidth / 1e9,
        o.FLOPS: device.flops / 1e12,
        o.LINK: device.link / 1e9,
    }
    own = go(None, gpu=o.OWN, **{option.name: option.format(x) for option, x in typed.items()})
    name = replace(o.SIZED, label="A Hugging Face name or a folder")
    named = controls.field(name, "", "only its config is fetched", also=go(config=None))
    model = w.stack(
        w.heading("Your model"),
        None if visit.engine.shelf else el("div.consent", named),
        controls.area(o.CONFIG, config, 5, '{"model_type": "llama", …}'),
        w.row(
            w.pill("Size it", go()),
            controls.upload(o.CONFIG_FILE, "Open a config.json"),
            w.pill("Remove the config", go(config=None)) if config else None,
        ),
        w.note("If the model comes with an hf_quant_config.json, open that file afterwards."),
    )
    cache = replace(o.KV_BITS, choices={"": "as published", **o.KV_BITS.choices})
    gpu = w.stack(
        w.heading("Your GPUs"),
        w.row(controls.field(option, value, also=own) for option, value in typed.items()),
        w.row(
            controls.field(o.REPLICAS, visit.read(o.REPLICAS)),
            controls.select(o.PARALLELISM, visit.read(o.PARALLELISM)),
            controls.select(cache, visit.read(o.KV_BITS)),
            controls.field(o.KEPT_FREE, visit.read(o.KEPT_FREE)),
        ),
        w.note(
            "Write memory as 24 GB, 24 GiB or 81,559 MiB. The allowance is the share of it that is"
            " kept for everything else: the vectors being computed, buffers, and the software that"
            " drives the GPU."
        ),
    )
    return w.stack(w.columns("1fr 1fr", model, gpu), part(visit, _summary))


def _summary(visit: Visit) -> Node:
    """The picture is out of sight while this fold is in use."""
    service = read_chosen(visit).service
    plan = service.replica
    return el(
        "p.summary",
        f"{short_count(plan.size.parameters)} parameters take ",
        w.strong(memory(plan.weight_bytes)),
        f" in {plan.weights.name}. The case ",
        w.strong("fits", "value") if plan.fits else w.strong("does not fit", "key"),
        ", and we expect ",
        w.strong(duration(service.token_time().seconds)),
        " per token.",
        role="status",
    )


OPEN_OWN = w.unfold("Your own model or GPU", "own")
OWN_FOLD = Fold("own", "Your own model or GPU", _own)
