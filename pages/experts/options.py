"""What the link may say about the experts page."""

from ui.state.options import Index, Integer, declared_in

EXAMPLE_TOKEN = Index("example_token", "Token", 1)  # of the recording
SWAP = Index("swap", "Expert")
DEVICES = Integer("devices", "The number of GPUs", 4, 1, 8)
OPTIONS = declared_in(globals())
