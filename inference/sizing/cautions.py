"""Sentences on where a case would not run as it stands, or lies outside what was measured."""

from inference.sizing import calibration
from inference.sizing.deployment import Deployment
from inference.sizing.devices import DEVICES, PER_MACHINE
from inference.sizing.service import Service
from inference.sizing.size import LINEAR


def cautions(plan: Deployment) -> list[str]:
    found, window = [], plan.size.window
    if window and plan.context > window:
        found.append(f"This model's context window holds only {window:,} tokens.")
    if heads := plan.uneven_split:
        found.append(
            f"{heads} do not divide evenly between {plan.n_devices:,} GPUs, which most servers"
            " require."
        )
    if plan.parallelism == "expert" and plan.n_devices > 1 and not plan.size.shape.n_experts:
        found.append("This model has no experts, so each GPU holds a whole copy of it.")
    if plan.parallelism == "pipeline" and plan.n_devices > len(plan.size.layers):
        found.append(f"Only {len(plan.size.layers)} GPUs get a layer.")
    return found


def misfit(plan: Deployment) -> list[str]:
    """The times are still calculated, as if it did fit."""
    if plan.fits:
        return []
    fewest, room = plan.fewest_devices, plan.largest_batch
    needs = f": it needs {fewest:,} GPUs" if fewest else ""
    queued = f" A server would run {room:,} of its users, and queue the rest." * (room > 0)
    return [f"This case does not fit in device memory{needs}.{queued}"]


def unmeasured(service: Service) -> list[str]:
    plan, (fewest, most) = service.replica, calibration.USERS
    size, is_split = plan.size, plan.n_devices > 1
    beyond = {
        "this GPU": plan.device not in [DEVICES[name] for name in calibration.MEASURED_GPUS],
        f"{plan.parallelism} parallelism": is_split and plan.parallelism != "tensor",
        "several machines": plan.n_devices > PER_MACHINE,
        "so small a model": size.parameters < calibration.FEWEST_PARAMETERS,
        "this kind of layer": any(x.state_bytes and x.rule != LINEAR for x in size.layers),
        f"{plan.weights.name} weights": plan.weights.name not in ("bf16", "fp8", "int4", "mxfp4"),
        "a single user": plan.batch < fewest,
        f"over {most} users": plan.batch > most,
        f"prompts over {calibration.MOST_INPUT:,} tokens": plan.input_tokens
        > calibration.MOST_INPUT,
        "speculation": service.acceptance is not None,
        "separate prefill": service.separate_prefill,
    }
    named = ", ".join(name for name, holds in beyond.items() if holds)
    return [f"Outside what was measured, and so less certain: {named}."] * bool(named)
