"""What the link may say about the kernels page."""

from inference.analyses.kernels import FUSED, PLAIN
from ui.state.options import Choice, File, Index, Text, declared_in

ZOOM = Choice("zoom", "Zoom", "layer", {"step": "The step", "layer": "A layer", "norm": "A norm"})
CODE = Choice("rung", "The code", PLAIN, {PLAIN: "Plain", FUSED: "Fused"})
CALL = Index("call", "Call", per_view=True)
TRACE_FILE = File("trace_file", "The trace")
TRACE = Text("trace", "The opened trace", lasting=True, needs_server=True)

OPTIONS = declared_in(globals())
