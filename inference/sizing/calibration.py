"""What real servers lose against the bound, and how far that can be trusted.

`python -m benchmarks.fit_servers` fits the constants to published measurements, and prints the
errors. The measurements are those of NVIDIA's aiconfigurator (github.com/ai-dynamo/aiconfigurator,
`silicon_sample.csv` at 095f58a51, Apache-2.0).
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # Shares of the maker's peak that are reached. The first is assumed, because the measurements
    # cannot tell it apart from the time per kernel.
    bandwidth: float = 0.9
    arithmetic: float = 0.9
    low_bit_arithmetic: float = 0.54  # FP8 doubles the peak, but not the work between products
    expert_arithmetic: float = 0.16  # each expert multiplies only a few of the tokens
    link: float = 0.6
    # Seconds.
    kernel: float = 6.0e-6  # launching one and waiting for its end; an all-reduce is one more
    user: float = 22e-6  # scheduling one sequence, and sampling its token
    # The first token only.
    request: float = 0.05  # receiving and tokenizing it
    prompts_ahead: float = 0.6  # in the queue, for each doubling of the users
    steps_waited: float = 8.0  # decode steps, before a new request is let in


FITTED = Constants()
# Measured ÷ expected lay in these ranges for eight in ten, each model being left out of its fit.
TOKEN_RANGE, FIRST_TOKEN_RANGE = (0.8, 1.27), (0.44, 4.8)
N_MEASUREMENTS = 1048
CREDIT = "NVIDIA's aiconfigurator (Apache-2.0)"
MEASURED_GPUS = ("H100 SXM", "H200")
FEWEST_PARAMETERS, USERS, MOST_INPUT = 7e9, (2, 512), 8192


@dataclass(frozen=True)
class Published:
    """One workload on 1, 2, 4 and 8 GPUs."""

    model: str
    weights: str
    gpu: str
    server: str
    users: int
    input_tokens: int
    output_tokens: int
    milliseconds: tuple[float, float, float, float]  # per output token


PUBLISHED_GPUS = (1, 2, 4, 8)
PUBLISHED = (
    Published(
        "Llama-3.1-8B", "bf16", "H100 SXM", "TensorRT-LLM", 8, 1024, 512, (7.42, 4.83, 3.29, 2.73)
    ),
    Published(
        "Qwen3-32B", "fp8", "H100 SXM", "TensorRT-LLM", 64, 1024, 512, (29.16, 18.61, 13.49, 12.92)
    ),
    Published("gpt-oss-120b", "mxfp4", "H200", "vLLM", 16, 1024, 1024, (12.65, 7.88, 5.6, 4.62)),
)
