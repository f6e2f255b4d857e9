"""The model, the devices and the load, as the cost and optimize pages read and offer them."""

from contextlib import suppress
from dataclasses import dataclass

from inference import InputError, Run
from inference.analyses.cost import (
    DEFAULT_CONTEXT,
    DEFAULT_GPU,
    MOST,
    size_of_config,
    size_of_model,
)
from inference.base.reading import parse_bytes, parse_integer
from inference.loading.hub import tidy_name
from inference.sizing.deployment import ALLOWANCE, PARALLELISMS, Deployment
from inference.sizing.devices import DEVICES, MIB, Device, device_name
from inference.sizing.known import KNOWN
from inference.sizing.size import Size
from ui.components import widgets as w
from ui.state.page_visit import Visit
from ui.state.presets import short_name
from viz.markup import Node, el, go

OWN, PASTED = "Typed in below", "config.json"
BITS = ("16", "32", "8", "4")
LASTING = (  # none of them points into the visitor's text or model
    *("sized", "config", "gpu", "gb", "gb_per_s", "tflops", "link_gb_per_s", "gpus"),
    *("parallelism", "allowance", "batch", "context", "weight_bits", "kv_bits"),
)


@dataclass(frozen=True)
class Choices:
    model: str
    gpu: str
    device: Device
    context: int
    batch: int
    weight_bits: int
    cache_bits: int
    n_devices: int
    parallelism: str
    allowance: float

    @property
    def name(self) -> str:
        return "the config's model" if self.model == PASTED else short_name(self.model)

    @property
    def gpu_name(self) -> str:
        return "GPU of yours" if self.gpu == OWN else self.gpu

    def deployed(self, size: Size) -> Deployment:
        numbers = self.context, self.batch, self.weight_bits, self.cache_bits, self.n_devices
        return Deployment(size, self.device, *numbers, self.parallelism, self.allowance)


def read_choices(visit: Visit, default: str) -> Choices:
    options = visit.options
    if (text := visit.upload("config_file", "The config")) is not None:
        options["config"] = text or " "
    if options.get("sized", "").lstrip().startswith("{"):  # a config, pasted where names go
        options["config"] = options.pop("sized")
    gpu = _gpu(visit)
    return Choices(
        model=PASTED if options.get("config") else tidy_name(options.get("sized", "")) or default,
        gpu=gpu,
        device=_own_device(visit) if gpu == OWN else DEVICES[gpu],
        context=visit.integer("context", DEFAULT_CONTEXT, 1, MOST["context"]),
        batch=visit.integer("batch", 1, 1, MOST["batch"]),
        weight_bits=int(visit.choice("weight_bits", BITS)),
        cache_bits=int(visit.choice("kv_bits", BITS)),
        n_devices=visit.integer("gpus", 1, 1, MOST["gpus"]),
        parallelism=visit.choice("parallelism", PARALLELISMS),
        allowance=visit.share("allowance", ALLOWANCE),
    )


def size_of(visit: Visit, model: str) -> Size:
    if model == PASTED and visit.options.get("config"):
        return visit.ask_about(Run(), size_of_config, visit.options["config"])
    return visit.ask_about(Run(), size_of_model, model)


def _gpu(visit: Visit) -> str:
    typed = visit.options.get("gpu") or DEFAULT_GPU
    try:
        return OWN if typed == OWN else device_name(typed)
    except InputError as error:
        visit.refuse("gpu", str(error))
        return DEFAULT_GPU


def _own_device(visit: Visit) -> Device:
    base = DEVICES[DEFAULT_GPU]
    memory = base.memory
    try:
        if typed := visit.options.get("gb"):
            if not 1e6 <= (size := parse_bytes(typed, "The device's memory", "GB")) <= 1e15:
                raise InputError("The device's memory must lie between 1 MB and 1,000 TB.")
            memory = size
    except InputError as error:
        visit.refuse("gb", str(error))
    return Device(
        memory,
        _rate(visit, "gb_per_s", base.bandwidth / 1e9) * 1e9,
        _rate(visit, "tflops", base.flops / 1e12) * 1e12,
        _rate(visit, "link_gb_per_s", base.link / 1e9) * 1e9,
    )


def _rate(visit: Visit, name: str, default: float) -> float:
    """Data sheets write 3,350, which here can only mean thousands."""
    with suppress(InputError):
        visit.options[name] = str(parse_integer(visit.options.get(name, ""), name))
    return visit.number(name, default, 0.001, 1e9)


def controls(chosen: Choices) -> Node:
    models = list(dict.fromkeys([*KNOWN, chosen.model]))
    return el(
        "div.inline.case",
        w.select("Model", "sized", models, chosen.model, go(config=None)),
        w.select("GPU", "gpu", [*DEVICES, OWN], chosen.gpu),
        w.field("How many", "gpus", f"{chosen.n_devices:,}"),
        w.field("Users (batch)", "batch", f"{chosen.batch:,}"),
        w.field("Context, tokens", "context", f"{chosen.context:,}"),
        w.select("Bits per weight", "weight_bits", BITS, str(chosen.weight_bits)),
        w.select("Bits in the cache", "kv_bits", BITS, str(chosen.cache_bits)),
        data_part="case",
    )


def own_fold(visit: Visit, default: str) -> Node:
    chosen = read_choices(visit, default)
    device = chosen.device
    is_binary = device.memory % MIB == 0
    typed = {
        "gb": f"{device.memory // MIB:,.0f} MiB" if is_binary else f"{device.memory / 1e9:g} GB",
        "gb_per_s": f"{device.bandwidth / 1e9:g}",
        "tflops": f"{device.flops / 1e12:g}",
        "link_gb_per_s": f"{device.link / 1e9:g}",
    }
    labels = ("Memory", "Bandwidth, GB/s", "Arithmetic, TFLOP/s", "Interconnect, GB/s")
    own = go(None, gpu=OWN, **typed)
    hint = "only its config is fetched"
    named = w.field("A Hugging Face name or a folder", "sized", "", hint, also=go(config=None))
    config = visit.options.get("config", "")
    model = w.stack(
        w.heading("Your model"),
        None if visit.engine.shelf else el("div.consent", named),
        w.area("Or paste a config.json", "config", config, 6, '{"model_type": "llama", …}'),
        w.row(
            w.pill("Size it", go()),
            w.pill("Remove the config", go(config=None)) if config else None,
        ),
    )
    gpu = w.stack(
        w.heading("Your GPU"),
        w.row(
            w.field(label, name, value, also=own)
            for label, (name, value) in zip(labels, typed.items(), strict=True)
        ),
        w.note("Write memory as 24 GB, 24 GiB or 81,559 MiB. A bare number means GB (10⁹ bytes)."),
        w.row(
            w.field("Allowance", "allowance", f"{chosen.allowance * 100:g}%", width=110),
            w.select("Parallelism", "parallelism", PARALLELISMS, chosen.parallelism),
        ),
        w.note(
            "The allowance is the share of each GPU's memory that is kept for everything else: the"
            " vectors being computed, buffers, and the software that drives the GPU."
        ),
    )
    return w.columns("1fr 1fr", model, gpu)
