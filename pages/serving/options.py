"""What the link may say about the serving page."""

from inference.analyses import serving
from inference.serving.requests import Policy
from ui.state.options import Choice, Flag, Integer, Text, declared_in

BATCHING = Choice(
    "batching",
    "Batching",
    Policy.batching,
    {"single": "One at a time", "static": "Static", "continuous": "Continuous"},
    lasting=True,
)
MEMORY = Choice(
    "memory",
    "Memory",
    Policy.memory,
    {"reserved": "Reserved", "paged": "Paged", "shared": "Paged, sharing prefixes"},
    lasting=True,
)
GAP = Integer("gap", "Arrival gap", serving.GAP, 0, 20, "passes", lasting=True)
BATCH = Integer("batch", "Batch limit", Policy.batch_limit, 1, 8, "requests", lasting=True)
BLOCK = Integer("block", "Block size", Policy.block_size, 1, 64, "tokens", lasting=True)
POOL = Integer("pool", "Pool size", Policy.pool_size, 1, 512, "tokens", lasting=True)
CHUNK = Integer("chunk", "Tokens per chunk", 24, 4, 512, lasting=True)
OWN = Text("own", "Add my request", lasting=True)
AT = Integer("at", "The pass", 1, 1, 9999)
PLAY = Flag("play", "Play")
OPTIONS = declared_in(globals())
