"""Whether a measured time per token is about what others get, and what could explain it if not."""

from dataclasses import dataclass, replace

from inference.base.units import duration
from inference.sizing.calibration import TOKEN_RANGE
from inference.sizing.devices import DEVICES
from inference.sizing.service import Service

IMPOSSIBLE, FASTER, TYPICAL, SLOWER = "below the bound", "faster", "typical", "slower"
_WORDS = {
    IMPOSSIBLE: "below the bound, so the case does not describe your server",
    FASTER: "faster than most servers",
    TYPICAL: "about what others get",
    SLOWER: "slower than most servers",
}
_NEARLY_FULL, _SHORT_PROMPT = 0.8, 32


@dataclass(frozen=True)
class Cause:
    cause: str
    test: str


@dataclass(frozen=True)
class Verdict:
    rating: str
    seconds: float
    unexplained_seconds: float  # negative where the server beats the expected time
    causes: tuple[Cause, ...]  # the likeliest first

    @property
    def words(self) -> str:
        return _WORDS[self.rating]


def judge(service: Service, seconds: float) -> Verdict:
    timing, (low, high) = service.token_time(), TOKEN_RANGE
    ratio = seconds / timing.seconds
    rating = FASTER if ratio < low else SLOWER if ratio > high else TYPICAL
    rating = IMPOSSIBLE if seconds < timing.bound_seconds else rating
    causes = _why_faster(service) if rating in (IMPOSSIBLE, FASTER) else _why_slower(service)
    return Verdict(rating, seconds, seconds - timing.seconds, tuple(causes))


def _expected(service: Service, **changes: object) -> str:
    return duration(service.with_plan(**changes).token_time().seconds)


def _why_slower(service: Service) -> list[Cause]:
    plan, size = service.replica, service.plan.size
    is_new = size.state_bytes or size.shape.n_experts or plan.weights.nominal_bits < 8
    pcie = replace(plan.device, link=DEVICES["L4"].link)
    causes = [
        plan.batch > _NEARLY_FULL * plan.largest_batch
        and Cause(
            "The KV cache is full, so requests are preempted and computed again.",
            f"About {plan.largest_batch:,} users fit in a replica. Search the server's log for"
            " “preempt” (vLLM) or “retract” (SGLang).",
        ),
        Cause(
            "CUDA graphs are off, so the CPU launches each kernel by itself.",
            "Remove --enforce-eager (vLLM) or --disable-decode-cuda-graph (SGLang). Then measure"
            f" one user, who should get about {_expected(service, batch=1)}.",
        ),
        is_new
        and Cause(
            "The server has no tuned kernels yet for this kind of layer or these weights.",
            "Measure again with its newest version, and with the other server. In a profile of a"
            " few steps, look for one kernel that takes much of the time.",
        ),
        plan.n_devices > 1
        and plan.device.link > pcie.link
        and Cause(
            "The GPUs are joined by PCIe, and not by NVLink.",
            "Run nvidia-smi topo -m: each pair should show NV and a number. Over PCIe we would"
            f" expect {_expected(service, device=pcie)}.",
        ),
        plan.batch > 1
        and plan.output_tokens > 0
        and plan.input_tokens > _SHORT_PROMPT
        and Cause(
            "Other users' prefills hold up decoding for longer than we assume.",
            f"Measure with prompts of {_SHORT_PROMPT} tokens, where we expect"
            f" {_expected(service, context=_SHORT_PROMPT + plan.output_tokens)}. If you get that,"
            " the prefills are the cause.",
        ),
        Cause(
            "The CPU cannot keep up with scheduling, sampling and sending the tokens.",
            "Run top during the benchmark. Is the API server or the benchmark itself at 100%?"
            " Measure again without logprobs, penalties and JSON schemas.",
        ),
    ]
    return [cause for cause in causes if isinstance(cause, Cause)]


def _why_faster(service: Service) -> list[Cause]:
    return [
        Cause(
            "The weights or the cache have fewer bits than the case says, or there are more GPUs.",
            "Compare the case with the settings that the server prints when it starts.",
        ),
        Cause(
            "Speculation is on, so a pass gives several tokens.",
            "Search the server's log for an acceptance rate or an accept length.",
        ),
        Cause(
            f"Fewer than {service.plan.batch:,} users run at once, and the others wait.",
            "The first token is then slow. Compare the running requests in the server's log with"
            " --max-num-seqs (vLLM) or --max-running-requests (SGLang).",
        ),
        Cause(
            "The prompts repeat, so prefix caching spares their prefills.",
            "Run the benchmark again with another --seed.",
        ),
    ]
