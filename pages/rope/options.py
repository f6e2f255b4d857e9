"""What the link may say about the rope page."""

from ui.state.options import Index, Integer, declared_in

FURTHEST = 100_000  # that a link may move a token
SHIFT = Integer("shift", "Shift all", 0, 0, FURTHEST)
GAP = Integer("gap", "Move the query", 0, 0, FURTHEST, per_view=True)
KEY = Index("key", "Key")
OPTIONS = declared_in(globals())
