"""What the link may say about the experiments page."""

from inference.run.edits import PATCHABLE
from ui.state.options import Choice, Flag, Integer, Number, Text, declared_in

PART = Choice("part", "The part", "head", {"head": "Head", "ffn": "FFN", "layer": "Layer"})
FACTOR = Number("factor", "Multiply its output by", 1, -100, 100)
CUT = Flag("cut", "Switch the induction heads off")
CONTROL = Integer("control", "The random control", 1, 1, 1_000_000)
SOURCE = Text("source", "Second prompt", "The bird flew over the")
TAP = Choice(
    "tap",
    "The vector to patch",
    "resid_pre",
    {name: words[0].upper() + words[1:] for name, words in PATCHABLE.items()},
)
EVERY_HEAD = Flag("every_head", "Compute every head exactly")
OPTIONS = declared_in(globals())
