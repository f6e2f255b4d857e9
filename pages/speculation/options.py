"""What the link may say about the speculation page."""

from inference.session.speculating import DRAFT_LENGTH
from ui.state.options import Choice, Index, Integer, Share, Text, declared_in

PASSES, MOST_PASSES = 6, 60
LONGEST = 8  # guesses that fit into a row
DRAFT = Text("draft", "Drafter", lasting=True)
LENGTH = Integer("length", "Draft length", DRAFT_LENGTH, 1, LONGEST, lasting=True)
TEXT = Choice("text", "The text", "", {x: x for x in ("own", "wins", "loses")})
PASS_COUNT = Integer("passes", "The number of passes", PASSES, 1, MOST_PASSES)
SHOWN = Integer("shown", "The number of passes shown", 1, 1, MOST_PASSES, per_view=True)
GUESS = Index("guess", "Guess", high=MOST_PASSES * LONGEST)
# The formula's own numbers, apart from those of the run.
ACCEPTANCE = Share("acceptance", "Acceptance", 0.8, lasting=True)
GUESSES = Integer("guesses", "Draft length", DRAFT_LENGTH, 1, LONGEST, lasting=True)
COST = Share("cost", "Drafter's cost", 0, lasting=True)
OPTIONS = declared_in(globals())
