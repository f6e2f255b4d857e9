"""What the link may say about the embeddings page."""

from inference.analyses.embeddings import BANK
from ui.state.options import Text, declared_in

WORD = Text("word", "Word", BANK["word"], may_be_empty=True, lasting=True)
FIRST = Text("first", "First example sentence", BANK["first"], may_be_empty=True, lasting=True)
SECOND = Text("second", "Second example sentence", BANK["second"], may_be_empty=True, lasting=True)
OPTIONS = declared_in(globals())
