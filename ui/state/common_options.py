"""The options that the site reads on every page, or that several pages share."""

from ui.state.options import Flag, Index, Integer, Number, Text

LAYER = Index("layer", "Layer")
HEAD = Index("head", "Head")
TOKEN = Index("token", "Token")
TARGET = Index("target", "Token id")  # the entry of the vocabulary that a page explains
EXAMPLE_LAYER = Index("example_layer", "Layer")  # of a recording
OPEN = Text("open", "The open sections")  # their names, with dots between them
UNTIL = Integer("until", "The number of tokens to generate", 0, 0, 10**9)
FORCE = Index("force", "Token id")
PRESENT = Flag("present", "Presenting")
AGAIN = Text("again", "The time of the measurement", needs_server=True)
INVITE = Flag("invite", "The invitation", needs_server=True)

# Settings of the run, for their controls. ui/state/link.py reads them, and the run checks them.
TEMPERATURE = Number("temperature", "Temperature", 1, 0, 2)
TOP_K = Integer("top_k", "Top-k", 0, 0, 40)
TOP_P = Number("top_p", "Top-p", 1, 0, 1)
MIN_P = Number("min_p", "Min-p", 0, 0, 1)
SEED = Integer("seed", "Seed", 0, 0, 2**63)
PENALTY = Number("repetition_penalty", "Repetition penalty", 1, 0, 100)
TEMPERATURE_LAST = Flag("temperature_last", "Cut before temperature")
SCHEMA = Text("schema", "JSON schema")
TOOLS = Text("tools", "Tool definitions (JSON)")
STOP = Text("stop", 'Stop string, or a JSON list: ["\\n", "."]')
TOKEN_LIMIT = Integer("max_new_tokens", "Token limit", 0, 0, 10**9, "tokens")
WINDOW = Integer("window", "A smaller context window", 0, 0, 10**9, "tokens")
NO_POSITIONS = Flag("no_positions", "No positions")
NO_MASK = Flag("no_mask", "No mask")
