"""What the link may say about the cache page."""

from inference.run.edits import CACHE_BITS
from ui.state.options import Choice, Flag, Text, declared_in

PLAY = Flag("play", "Play", per_view=True)
BITS = Choice("bits", "Bits", "4", {str(n): f"{n} bits" for n in CACHE_BITS}, lasting=True)
ROTATE = Flag("rotate", "Rotate first", lasting=True)
NEXT_TURN = Text("next_turn", "The next turn of the chat", "And why is that?")
NEXT_PROMPT = Text("edited", "The next prompt (you can edit it)")
OPTIONS = declared_in(globals())
