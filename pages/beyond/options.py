"""What the link may say about the beyond page."""

from inference.analyses import recordings
from inference.beyond.guest import MAX_TOKENS
from ui.components import sound_input
from ui.state.options import Choice, File, Index, Integer, Text, declared_in

SENTENCE = Text("sentence", "A sentence with one blank (___)", recordings.SENTENCE, lasting=True)
REQUEST = Text("request", "A request", recordings.REQUEST, lasting=True)
LENGTH = Integer("length", "The length", MAX_TOKENS, MAX_TOKENS, 10 * MAX_TOKENS, lasting=True)
SOUND_FILE = File("sound", "The sound")
CLIP = sound_input.CLIP
# These models have layers and heads of their own, apart from those of the run.
DEPTH = Index("depth", "Layer", high=999, lasting=True, per_view=True)
GUEST_HEAD = Choice("guest_head", "Head", lasting=True, per_view=True)
ROW = Index("row", "Row", high=999, lasting=True, per_view=True)
OPTIONS = declared_in(globals())
