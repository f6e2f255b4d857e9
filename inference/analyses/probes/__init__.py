"""What a lesson may ask about a run. Answers are computed here, and never stored in a lesson."""

from inference.analyses.probes import hardware, loop, one_token, speed  # noqa: F401 - fill PROBES
from inference.analyses.probes.registry import PROBES, Focus, Value, probe

__all__ = ["PROBES", "Focus", "Value", "probe"]
