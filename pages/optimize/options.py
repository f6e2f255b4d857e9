"""What the link may say about the optimize page, besides the case."""

from inference.sizing.remedies import Case
from pages.cost.options import CASE_OPTIONS, Time
from ui.state.options import Choice, File, Share, Text, declared_in

REMEDIES = Text("remedies", "The remedies", lasting=True)  # in the order of their switching on
ACCEPTANCE = Share("acceptance", "Acceptance rate", Case.acceptance, lasting=True)
REUSED = Share("reused", "Share of the prompt cached", Case.reused, lasting=True)
BENCHMARK = Text("benchmark", "Paste what the benchmark printed, or its JSON", needs_server=True)
BENCHMARK_FILE = File("benchmark_file", "The benchmark's result")
TOKEN_LIMIT = Time("max_token_ms", "Longest time per token", 0.025, lasting=True)
FIRST_LIMIT = Time("max_first_token_ms", "Longest time to first token", 1.0, lasting=True)
PHASE = Choice(
    "phase", "The phase", "decode", {"decode": "A decode step", "prefill": "Prefill"}, lasting=True
)
AGREED = Text("measure", "The measurement that was asked for", needs_server=True)

OPTIONS = (*CASE_OPTIONS, *declared_in(globals()))
