"""What the link may say about the multimodal page."""

from ui.components import sound_input
from ui.state.options import Choice, File, Index, Text, declared_in

PICTURE_FILE = File("picture_file", "The picture")
QUESTION = Text("question", "Question")
WHICH = Index("which", "Picture")
SQUARE = Index("square", "Square")
WORD = Index("word", "Token of the answer")
HEADS = Choice("heads", "Head")
COVER = Text("cover", "The cover")
SOUND_FILE = File("sound_file", "The sound")
CLIP = sound_input.CLIP
FRAME = Index("frame", "Frame", lasting=True)
WORDS = Text("words", "The words that are said", may_be_empty=True, lasting=True)
OPTIONS = declared_in(globals())
