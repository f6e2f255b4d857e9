"""What `tokenwalk size` and `tokenwalk.optimize` report, as plain values."""

from dataclasses import asdict, astuple, fields, replace
from typing import Any

from inference.analyses.cost import Options, Source, size_of_source
from inference.sizing.calibration import FIRST_TOKEN_RANGE, TOKEN_RANGE
from inference.sizing.cautions import cautions, unmeasured
from inference.sizing.deployment import Deployment
from inference.sizing.layouts import best_of, layouts
from inference.sizing.remedies import Case, ranked
from inference.sizing.server_settings import Setting, benchmark_commands, setting_of
from inference.sizing.service import Service
from inference.sizing.verdict import judge

REMEDY_COLUMNS = [
    *("remedy", "share", "speedup", "gain", "gain_of_bound", "gpus"),
    *(field.name for field in fields(Setting)),
]


def size_report(source: Source, *positional: Any, **named: Any) -> dict[str, Any]:
    """What `tokenwalk size --json` prints. `source` is a model, a config's file, or its text.

    The options are gpu, gpus, batch, context, weight_bits, kv_bits, parallelism, weights,
    input_tokens, output_tokens, replicas, measured, max_token_ms and max_first_token_ms. Any of
    them adds the figures of a deployment, by default on one H100 SXM for one user at 8,192 tokens.
    """
    options = Options(*positional, **named)
    size = size_of_source(source)
    case = options.case_of(size)
    service, plan = case.service, case.service.replica
    report = {
        "model_type": size.model_type,
        "layers": len(size.layers),
        "parameters": size.parameters,
        "active_parameters": size.active_parameters,
        "kv_bytes_per_token": size.kv_bytes_per_token,
        "state_bytes": size.state_bytes,
        "weights": plan.weights.name,
        "weight_bytes": plan.weight_bytes,
        "notes": list(size.notes),
    }
    if options == Options():
        return report
    if options.context not in (None, plan.context):  # it sets the memory and the bounds
        plan = replace(plan, context=options.context, output_tokens=0)
    notes = [*size.notes, *cautions(plan), *unmeasured(service)]
    report |= {"gpu": options.gpu_name, "notes": notes} | _bounds(service, plan) | _expected(case)
    if options.limits:
        best = best_of(layouts(case, (), **options.limits))
        report["best_layout"] = best and asdict(best)
    return report


def remedy_rows(case: Case, remedies: tuple[str, ...] = ()) -> list[dict[str, Any]]:
    rows = []
    for at, gain in enumerate(ranked(case, remedies)):
        gpus = case.remedied((*remedies[:at], gain.remedy)).n_gpus
        figures = gain.remedy, gain.share, gain.speedup, gain.factor, gain.of_bound, gpus
        setting = astuple(setting_of(gain.remedy, case, remedies[:at]))
        rows.append(dict(zip(REMEDY_COLUMNS, (*figures, *setting), strict=True)))
    return rows


def _bounds(service: Service, plan: Deployment) -> dict[str, Any]:
    return {
        "gpus": plan.n_devices,
        "replicas": service.replicas,
        "parallelism": plan.parallelism,
        "batch": service.plan.batch,
        "context": plan.context,
        "weight_bits": plan.weights.nominal_bits,
        "kv_bits": plan.cache_bits,
        "fits": plan.fits,
        "bytes_per_device": round(plan.memory.total),
        "device_bytes": round(plan.device.memory),
        "largest_batch": service.replicas * plan.largest_batch,
        "largest_batch_beside_weights": service.replicas * replace(plan, allowance=0).largest_batch,
        "fewest_gpus": plan.fewest_devices,
        "bytes_per_step": plan.bytes_per_step,
        "step_seconds": plan.decode.seconds,
        "tokens_per_second": service.plan.batch / plan.decode.seconds,
        "prefill_seconds": plan.prefill.seconds,
    }


def _expected(case: Case) -> dict[str, Any]:
    service = case.service
    token, first = service.token_time(), service.first_token_time()
    found = {
        "input_tokens": service.plan.input_tokens,
        "output_tokens": service.plan.output_tokens,
        "expected_token_seconds": token.seconds,
        "expected_token_range": list(token.spread(TOKEN_RANGE)),
        "expected_token_parts": token.terms,
        "expected_first_token_seconds": first.seconds,
        "expected_first_token_range": list(first.spread(FIRST_TOKEN_RANGE)),
        "expected_tokens_per_second": service.tokens_per_second,
        "remedies": remedy_rows(case),
        "benchmark_commands": benchmark_commands(service),
    }
    if case.measured is not None:
        verdict = judge(service, case.measured)
        causes = [asdict(cause) for cause in verdict.causes]
        found["measured"] = asdict(verdict) | {"words": verdict.words, "causes": causes}
    return found
