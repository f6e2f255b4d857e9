"""The size of a model that is never loaded, and what it takes to serve it."""

import os
from dataclasses import replace
from typing import Any

from inference.base.errors import InputError, quoted
from inference.base.reading import compact_json, read_file
from inference.loading.hub import CONFIG
from inference.run import Run
from inference.session.workbench import Walk, Workbench
from inference.sizing.deployment import MOST_DEVICES, PARALLELISMS, Deployment
from inference.sizing.devices import DEVICES, device_name
from inference.sizing.known import KNOWN
from inference.sizing.size import Size

DEFAULT_GPU, DEFAULT_CONTEXT = "H100 SXM", 8192
MOST = {"gpus": MOST_DEVICES, "batch": 10**6, "context": 10**8, "weight_bits": 32, "kv_bits": 32}


def size_of_config(_: Walk, text: str) -> Size:
    from inference.sizing.count import count

    return count(text)


def size_of_model(walk: Walk, name: str) -> Size:
    """A well-known architecture, a folder, or a Hugging Face name: only its config is fetched."""
    if name in KNOWN:
        return size_of_config(walk, compact_json(KNOWN[name]))
    return size_of_config(walk, read_file(walk.bench.files(name).base().config() / CONFIG))


def size_report(
    source: str | os.PathLike[str],
    gpu: str | None = None,
    gpus: int | None = None,
    batch: int | None = None,
    context: int | None = None,
    weight_bits: int | None = None,
    kv_bits: int | None = None,
    parallelism: str | None = None,
) -> dict[str, Any]:
    """What `tokenwalk size --json` prints. `source` is a model, a config's file, or its text.

    Any option adds the figures of a deployment. The others then default to one H100 SXM, a batch
    of 1, 8,192 tokens, 16 bits and tensor parallelism.
    """
    options = (gpu, gpus, batch, context, weight_bits, kv_bits, parallelism)
    plan = deployment_of(source, *options)
    size = plan.size
    report = {
        "model_type": size.model_type,
        "layers": len(size.layers),
        "parameters": size.parameters,
        "active_parameters": size.active_parameters,
        "kv_bytes_per_token": size.kv_bytes_per_token,
        "state_bytes": size.state_bytes,
        "notes": list(size.notes),
    }
    if all(option is None for option in options):
        return report
    name = DEFAULT_GPU if gpu is None else device_name(gpu)
    return report | {"gpu": name, "notes": [*size.notes, *cautions(plan)]} | _figures(plan)


def deployment_of(
    source: str | os.PathLike[str],
    gpu: str | None = None,
    gpus: int | None = None,
    batch: int | None = None,
    context: int | None = None,
    weight_bits: int | None = None,
    kv_bits: int | None = None,
    parallelism: str | None = None,
) -> Deployment:
    """The deployment that the options of `size_report` describe."""
    numbers = dict(zip(MOST, (gpus, batch, context, weight_bits, kv_bits), strict=True))
    for name, value in numbers.items():
        if value is not None and (type(value) is not int or not 1 <= value <= MOST[name]):
            raise InputError(
                f"{name} must be a whole number from 1 to {MOST[name]:,}, not {quoted(value)}."
            )
    if parallelism not in (None, *PARALLELISMS):
        choices = ", ".join(PARALLELISMS)
        raise InputError(f"parallelism must be one of {choices}, not {quoted(parallelism)}.")
    device = DEVICES[DEFAULT_GPU if gpu is None else device_name(gpu)]
    return Deployment(
        _size_of_source(os.fspath(source)),
        device,
        context=context or DEFAULT_CONTEXT,
        batch=batch or 1,
        weight_bits=weight_bits or 16,
        cache_bits=kv_bits or 16,
        n_devices=gpus or 1,
        parallelism=parallelism or "tensor",
    )


def cautions(plan: Deployment) -> list[str]:
    """Where a deployment can be calculated, but would not be run as it stands."""
    found, window = [], plan.size.window
    if window and plan.context > window:
        found.append(f"This model's context window holds only {window:,} tokens.")
    if not plan.splits_evenly:
        found.append(
            f"{plan.heads[0]} heads do not divide evenly between {plan.n_devices:,} GPUs, which"
            " most servers require."
        )
    if plan.parallelism == "expert" and plan.n_devices > 1 and not plan.size.shape.n_experts:
        found.append("This model has no experts, so each GPU holds a whole copy of it.")
    if plan.parallelism == "pipeline" and plan.n_devices > len(plan.size.layers):
        found.append(f"Only {len(plan.size.layers)} GPUs get a layer.")
    return found


def _size_of_source(source: str) -> Size:
    walk, path = Workbench().open(Run()), os.path.expanduser(source)
    if source.lstrip().startswith("{"):
        return size_of_config(walk, source)
    is_file = os.path.exists(path) or path.lower().endswith(".json")
    if is_file and not os.path.isdir(path) and "://" not in source:
        return size_of_config(walk, read_file(source))
    return size_of_model(walk, source.strip())


def _figures(plan: Deployment) -> dict[str, Any]:
    return {
        "gpus": plan.n_devices,
        "parallelism": plan.parallelism,
        "batch": plan.batch,
        "context": plan.context,
        "weight_bits": plan.weight_bits,
        "kv_bits": plan.cache_bits,
        "fits": plan.fits,
        "bytes_per_device": round(plan.memory.total),
        "device_bytes": round(plan.device.memory),
        "largest_batch": plan.largest_batch,
        "largest_batch_beside_weights": replace(plan, allowance=0).largest_batch,
        "fewest_gpus": plan.fewest_devices,
        "bytes_per_step": plan.bytes_per_step,
        "step_seconds": plan.decode.seconds,
        "tokens_per_second": plan.decode.tokens_per_second,
        "prefill_seconds": plan.prefill.seconds,
    }
