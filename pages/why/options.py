"""What the link may say about the why page."""

from inference.analyses.training import STEPS as MOST_STEPS
from pages.experiments.options import CONTROL as CONTROL
from pages.why.mistakes import MISTAKES
from ui.state.options import Choice, Index, Integer, Text, declared_in
from ui.state.pinned_run import PINNED as PINNED

OWN_TEXT = "0"
EXAMPLE = Choice("example", "The example", "", {name: name for name in (OWN_TEXT, *MISTAKES)})
EXPECT = Text("expect", "I expected", lasting=True)
CHANGE = Choice("change", "The change", "remove", {"remove": "Remove", "replace": "Replace"})
REPLACEMENT = Text("replacement", "with", "something", lasting=True)
WORD = Index("word", "Word", per_view=True)
OFF = Text("off", "The part to switch off", per_view=True)
TEACH = Text("teach", "Teach it to go on with")
STEPS = Integer("steps", "Steps taken", 1, 0, MOST_STEPS, "steps")
ROW = Index("row", "Row")
DIMENSION = Index("dimension", "Dimension")
OPTIONS = declared_in(globals())
