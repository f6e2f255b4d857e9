"""What the link may say about the architecture page."""

from pages.architecture.figures import PART_COLOURS
from ui.state.options import Choice, Integer, Text, declared_in

PART = Choice("part", "The part", "", {x: x for x in (*PART_COLOURS, "Layers")}, lasting=True)
CLASS_NAME = Text("class_name", "A class name", lasting=True)
LEFT = Text("left", "One model", lasting=True)
RIGHT = Text(
    "right", "Another: a name, a folder, or one from the cost page", "Llama-3.1-8B", lasting=True
)
RANK = Integer("rank", "Rank", 8, 1, 1024, lasting=True)
OPTIONS = declared_in(globals())
