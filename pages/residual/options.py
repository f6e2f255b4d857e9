"""What the link may say about the residual page."""

from ui.state.options import Flag, Index

DIMENSION = Index("dimension", "Dimension")
CENTRED = Flag("centred", "Subtract the mean logit")
OPTIONS = (DIMENSION, CENTRED)
