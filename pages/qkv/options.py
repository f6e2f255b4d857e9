"""What the link may say about the qkv page."""

from inference.analyses.qkv import NAMES
from ui.state.options import Choice, Index, declared_in

VECTOR = Choice("vector", "The vector", "q", NAMES, lasting=True)
ELEMENT = Index("element", "Number")
OPTIONS = declared_in(globals())
