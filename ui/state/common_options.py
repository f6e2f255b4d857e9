"""The options that the site reads on every page, or that several pages share."""

import math

from ui.state.options import Choice, File, Flag, Index, Integer, Number, Share, Text, declared_in

LAYER = Index("layer", "Layer")
HEAD = Index("head", "Head")
TOKEN = Index("token", "Token")
TARGET = Index("target", "Token id")  # the entry of the vocabulary that a page explains
EXAMPLE_LAYER = Index("example_layer", "Layer")  # of a recording
OPEN = Text("open", "The open sections")  # their names, with dots between them
UNTIL = Integer("until", "The number of tokens to generate", 0, 0, 10**30)
FORCE = Index("force", "The forced token's id")
PRESENT = Flag("present", "Presenting")
INVITE = Flag("invite", "The invitation", needs_server=True)
AGAIN = Text("again", "The time of the measurement", needs_server=True)
PREPARE = Choice(
    "prepare", "The export", "", {x: x for x in ("tensors", "report", "slides")}, needs_server=True
)
LANGUAGE = Text("language", "The language", needs_server=True)
RUN_FILE = File("run_file", "The run file")
MISSING_PICTURE = File("missing_picture", "The picture that the link names")

LESSON_STEP = Index("lesson_step", "Step")
GIVEN = Text("given", "The answer", needs_server=True)
GIVEN_FOR = Index("given_for", "Step")
REWRITE = Flag("rewrite", "Change my answer")

# Settings of the run. ui/state/link.py reads them, and the run checks their ranges.
MODEL = Text("model", "Another model", needs_server=True)
TEMPERATURE = Number("temperature", "Temperature", 1, 0, math.inf)
TOP_K = Integer("top_k", "Top-k", 0, 0, 10**30, "tokens")
TOP_P = Share("top_p", "Top-p", 1)
MIN_P = Share("min_p", "Min-p", 0)
SEED = Integer("seed", "Seed", 0, 0, 10**30)
PENALTY = Number("repetition_penalty", "Repetition penalty", 1, 0, math.inf)
TEMPERATURE_LAST = Flag("temperature_last", "Cut before temperature")
SCHEMA = Text("schema", "JSON schema")
TOOLS = Text("tools", "Tool definitions (JSON)")
STOP = Text("stop", 'Stop string, or a JSON list: ["\\n", "."]')
TOKEN_LIMIT = Integer("max_new_tokens", "Token limit", 0, 0, 10**30, "tokens")
WINDOW = Integer("window", "A smaller context window", 0, 1, 10**30, "tokens")
NO_POSITIONS = Flag("no_positions", "No positions")
NO_MASK = Flag("no_mask", "No mask")

COMMON_OPTIONS = declared_in(globals())
