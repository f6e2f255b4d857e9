"""What the link may say about the residual page."""

from ui.state.options import Flag, Index, declared_in

DIMENSION = Index("dimension", "Dimension")
CENTRED = Flag("centred", "Subtract the mean logit")
OPTIONS = declared_in(globals())
