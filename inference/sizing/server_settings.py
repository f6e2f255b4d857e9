"""How each remedy is switched on in vLLM and SGLang, and how to measure a workload there."""

from dataclasses import dataclass

from inference.base.reading import compact_json
from inference.sizing.remedies import Case
from inference.sizing.service import GUESSES, Service

VERSIONS = "vLLM 0.36.0 and SGLang 1.0.1"  # whose descriptions of their options were checked
REQUESTS_PER_USER = 10
_NO_RISK = "None."


@dataclass(frozen=True)
class Setting:
    title: str
    assumes: str  # in a few words
    vllm: str
    sglang: str
    risk: str  # to the quality of the replies
    on_by_default: bool = False


def setting_of(remedy: str, case: Case, earlier: tuple[str, ...] = ()) -> Setting:
    before, after = case.remedied(earlier), case.remedied((*earlier, remedy))
    plan, gpus = after.plan, after.plan.n_devices
    if remedy == "speculation":
        return _speculation(after)
    if remedy in ("replicas", "tensor", "devices"):
        titles = {"replicas": "More replicas", "tensor": "Fewer replicas", "devices": "More GPUs"}
        layout = f"{after.replicas:,} × {gpus:,} instead of {before.replicas:,} ×"
        layout = f"{layout} {before.plan.n_devices:,} GPUs"
        layout = f"{after.n_gpus:,} instead of {before.n_gpus:,}" if remedy == "devices" else layout
        return Setting(titles[remedy], layout, *_layout(after), _NO_RISK)
    roles = (
        compact_json({"kv_connector": "NixlConnector", "kv_role": f"kv_{role}"})
        for role in ("producer", "consumer")
    )
    return {
        "fp8": Setting(
            "FP8 weights",
            "half the bytes, faster arithmetic" if plan.device.fp8_flops else "half the bytes",
            "--quantization fp8_per_tensor",
            "--quantization fp8",
            "Small. A checkpoint that is published in FP8 is safer, and needs no setting.",
        ),
        "weights": Setting(
            "4-bit weights",
            "needs a quantized checkpoint",
            "serve an AWQ or GPTQ checkpoint",
            "serve an AWQ or GPTQ checkpoint",
            "The largest here, above all for small models and long reasoning. Run your own tests.",
        ),
        "cache": Setting(
            "FP8 KV cache",
            "half the bytes for attention",
            "--kv-cache-dtype fp8",
            "--kv-cache-dtype fp8_e4m3",
            "Usually small, but it grows with the context. Test long prompts.",
        ),
        "reuse": Setting(
            "Prefix caching",
            f"if {case.reused * 100:g}% of each prompt repeats",
            "--enable-prefix-caching",
            "on unless --disable-radix-cache",
            "None. It helps only if prompts start alike, so put the shared text first.",
            on_by_default=True,
        ),
        "separate": Setting(
            "Separate prefill",
            f"on {after.n_gpus - after.replicas * gpus:,} more GPU{'s' * (gpus > 1)}",
            "two servers behind a proxy: --kv-transfer-config '{}' and '{}'".format(*roles),
            "two servers behind its router: --disaggregation-mode prefill and decode",
            _NO_RISK,
        ),
    }[remedy]


def _speculation(service: Service) -> Setting:
    own, tokens = service.plan.size.has_mtp, service.tokens_per_pass
    method = {"method": "mtp"} if own else {"method": "eagle3", "model": "DRAFTER"}
    algorithm = "NEXTN" if own else "EAGLE3 --speculative-draft-model-path DRAFTER"
    return Setting(
        "Multi-token prediction" if own else "Speculation",
        f"if {service.acceptance:.0%} of guesses are accepted"
        if own
        else f"with a drafter that is {service.acceptance:.0%} right",
        f"--speculative-config '{compact_json(method | {'num_speculative_tokens': GUESSES})}'",
        f"--speculative-algorithm {algorithm} --speculative-num-steps {GUESSES}"
        f" --speculative-eagle-topk 1 --speculative-num-draft-tokens {GUESSES + 1}",
        f"None, because the model checks every guess. We assume {tokens:.2f} tokens per pass."
        " Random prompts distort that, so measure it on real text.",
    )


def _layout(service: Service) -> tuple[str, str]:
    plan, n = service.plan, service.plan.n_devices
    vllm, sglang = f"--tensor-parallel-size {n}", f"--tp-size {n}"
    if plan.parallelism == "pipeline":
        vllm, sglang = f"--pipeline-parallel-size {n}", f"--pp-size {n}"
    elif plan.parallelism == "expert":
        vllm = f"--data-parallel-size {n} --enable-expert-parallel"
        sglang += f" --attn-dp-size {n} --ep-size {n}"
    if (replicas := service.replicas) == 1:
        return vllm, sglang
    # vLLM's data parallelism would spread the experts over all replicas.
    apart = f", in each of {replicas} servers behind a load balancer"
    vllm += apart if plan.size.shape.n_experts else f" --data-parallel-size {replicas}"
    return vllm, f"{sglang} --dp-size {replicas}"


def benchmark_commands(service: Service) -> dict[str, str]:
    """What measures this workload on a server that is running. Both ask it for its model's name."""
    plan = service.plan
    workload = (
        f"--dataset-name random --random-input-len {plan.input_tokens} --random-output-len"
        f" {plan.output_tokens or 128} --max-concurrency {plan.batch} --num-prompts"
        f" {REQUESTS_PER_USER * plan.batch}"
    )
    sglang = "python -m sglang.benchmark.server_traffic --backend sglang"
    return {
        "vLLM": f"vllm bench serve {workload} --ignore-eos",
        "SGLang": f"{sglang} {workload} --random-range-ratio 1",
    }
