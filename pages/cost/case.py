"""The model, the GPUs and the workload, as the cost and optimize pages read them from the link."""

from dataclasses import dataclass

from inference import InputError, Run
from inference.analyses.cost import size_of_config, size_of_model
from inference.base.reading import compact_json, parse_json
from inference.loading.hub import tidy_name
from inference.sizing.deployment import Deployment
from inference.sizing.devices import DEVICES, Device
from inference.sizing.service import Service
from inference.sizing.size import Size
from inference.sizing.weights import Weights
from pages.cost import options as o
from ui.state.page_visit import Visit
from ui.state.presets import short_name
from viz.markup import Go, go

DEFAULT, PASTED = "Llama-3.1-8B", "config.json"


@dataclass(frozen=True)
class Chosen:
    model: str
    gpu: str
    service: Service

    @property
    def name(self) -> str:
        return "the config's model" if self.model == PASTED else short_name(self.model)

    @property
    def gpu_name(self) -> str:
        return "GPU of yours" if self.gpu == o.OWN else self.gpu


def example(**case: object) -> Go:
    """Replaces the whole case."""
    return Go(dict.fromkeys(option.name for option in o.CASE_OPTIONS)) | go(None, **case)


def read_model(visit: Visit, default: str = DEFAULT) -> str:
    """The link is made to name the model, so that another page's default cannot replace it."""
    options = visit.options
    if (text := visit.read_file(o.CONFIG_FILE)) is not None:
        options[o.CONFIG.name] = _with_quantization(visit.read(o.CONFIG), text) or text or " "
    if visit.read(o.SIZED).lstrip().startswith("{"):  # a config, pasted where names go
        options[o.CONFIG.name] = options.pop(o.SIZED.name)
    if visit.has(o.CONFIG):
        return PASTED
    options[o.SIZED.name] = tidy_name(visit.read(o.SIZED)) or default
    return options[o.SIZED.name]


def _with_quantization(config: str, opened: str) -> str | None:
    """An hf_quant_config.json that is opened after its config joins it."""
    try:
        settings, fields = parse_json(opened, "It"), parse_json(config, "It")
        is_settings = "quant_algo" in settings["quantization"] and "model_type" not in settings
        return compact_json(fields | {"quantization_config": settings}) if is_settings else None
    except (InputError, TypeError, KeyError):
        return None


def size_of(visit: Visit, model: str) -> Size:
    if model == PASTED and visit.has(o.CONFIG):
        return visit.ask_about(Run(), size_of_config, visit.read(o.CONFIG))
    return visit.ask_about(Run(), size_of_model, model)


def read_tokens(visit: Visit) -> tuple[int, int]:
    """In and out. A link that gives a context means one decode step at that length."""
    if visit.has(o.CONTEXT):
        visit.options[o.TOKENS_IN.name] = str(visit.read(o.CONTEXT))
        visit.options[o.TOKENS_OUT.name] = "0"
        visit.drop(o.CONTEXT)
    return visit.read(o.TOKENS_IN), visit.read(o.TOKENS_OUT)


def read_device(visit: Visit) -> Device:
    if (name := visit.read(o.GPU)) != o.OWN:
        return DEVICES[name]
    rates = visit.read(o.BANDWIDTH) * 1e9, visit.read(o.FLOPS) * 1e12, visit.read(o.LINK) * 1e9
    return Device(visit.read(o.MEMORY), *rates)


def service_for(visit: Visit, size: Size) -> Service:
    read, made = read_tokens(visit)
    bits, name = visit.read(o.WEIGHT_BITS), visit.read(o.WEIGHTS)
    plan = Deployment(
        size,
        read_device(visit),
        read + made,
        visit.read(o.USERS),
        Weights.uniform(int(bits)) if bits and not name else size.stored_as(name or None),
        int(visit.read(o.KV_BITS) or size.cache_bits),
        visit.read(o.GPUS),
        visit.read(o.PARALLELISM),
        visit.read(o.KEPT_FREE),
        made,
    )
    return Service(plan, visit.read(o.REPLICAS))


def read_chosen(visit: Visit) -> Chosen:
    model = read_model(visit)
    return Chosen(model, visit.read(o.GPU), service_for(visit, size_of(visit, model)))
