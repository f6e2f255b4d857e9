"""What the link may say about the residual page."""

from ui.state.options import Flag, Index, declared_in

DIMENSION = Index("dimension", "Dimension")
SHOWS_EXAMPLE = Flag("example", "The example")
CENTRED = Flag("centred", "Subtract the mean logit", True)
OPTIONS = declared_in(globals())
