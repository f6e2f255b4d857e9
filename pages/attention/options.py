"""What the link may say about the attention page."""

from ui.state.options import Choice, Flag, Index, Integer, declared_in

STEP = Choice(
    "step",
    "The step",
    "softmax",
    {
        "dot": "1 Score",
        "scale": "2 Scale",
        "mask": "3 Mask",
        "softmax": "4 Softmax",
        "values": "5 Mix",
    },
    lasting=True,
)
EXAMPLE = Flag("example", "The example")
QUERY = Index("query", "Query")  # of the example, which leaves the visitor's token alone
KEY = Index("key", "Key")
HIDE_SINK = Flag("hide_sink", "Hide the first token")
VECTOR = Choice("vector", "The vector", "q", {"q": "Query", "k": "Key", "v": "Value"})
ELEMENT = Index("element", "Element")
TILE = Integer("tile", "Tile", 1, 1, 999)
CONTEXT = Integer("context", "The context", 8192, 1, 1_048_576, "tokens", lasting=True)
OPTIONS = declared_in(globals())
