"""What the link may say about the generate page."""

from ui.state.options import Choice, Index, Text, declared_in

INSTEAD = Index("instead", "The forced token's id")
AT_STEP = Index("at_step", "Step")
TRIGGER = Choice(
    "trigger",
    "The reason to stop",
    "",
    {
        "stop_token": "Stop token",
        "stop_string": "Stop string",
        "max_tokens": "Token limit",
        "context_window": "Context window",
    },
)
# The other branch: its `ids` and `drawn`, and the seeds that picked its tokens.
OTHER = Text("other", "The other branch")
OTHER_DRAWN = Text("other_drawn", "The other branch's settings")
OTHER_SEEDS = Text("other_seeds", "The other branch's seeds")
OPTIONS = declared_in(globals())
