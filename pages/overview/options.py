"""What the link may say about the overview page."""

from ui.state.options import Choice, Flag, Index, declared_in

PLAY = Choice("play", "The pass to play", "", {x: x for x in ("prefill", "decode")}, per_view=True)
OWN = Flag("own", "Show my text")
DIMENSION = Index("dimension", "Number")
OPTIONS = declared_in(globals())
