"""A run: everything that decides what the model computes, as one immutable value."""

from dataclasses import dataclass, field, replace

from inference.base.errors import InputError, quoted
from inference.run.edits import Edits
from inference.run.messages import Message
from inference.run.pictures import MAX_PICTURES, Picture
from inference.run.sampling import Sampling

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_PROMPT = "The cat sat on the"


@dataclass(frozen=True)
class Draw:
    """A generated token, with the settings and the random number that drew it."""

    token: int
    sampling: Sampling = field(default_factory=Sampling)
    random: float | None = None  # None for a token that someone forced


@dataclass(frozen=True)
class Run:
    model: str = DEFAULT_MODEL
    prompt: str = DEFAULT_PROMPT
    messages: tuple[Message, ...] = ()  # a chat; if there is one, `prompt` is not used
    tools: str = ""  # JSON tool definitions for the chat template
    date: str = ""  # ISO date for a template that prints one; empty means today
    plain_specials: bool = False  # read "<|endoftext|>" in a raw prompt as ordinary text
    draws: tuple[Draw, ...] = ()
    sampling: Sampling = field(default_factory=Sampling)  # applies from the next draw
    stop_strings: tuple[str, ...] = ()
    max_new_tokens: int | None = None
    window: int | None = None  # a context window smaller than the model's own
    edits: Edits = field(default_factory=Edits)
    thinking: str = (
        ""  # "on" or "off", for a template that has the switch; empty leaves its default
    )
    pictures: tuple[Picture, ...] = ()  # before the first user message's text; see `PICTURES`

    def __post_init__(self) -> None:
        if self.max_new_tokens is not None and self.max_new_tokens < 0:
            raise InputError(f"Max new tokens must be 0 or more, not {self.max_new_tokens}.")
        if self.window is not None and self.window < 1:
            raise InputError(f"The context window must be 1 or more, not {self.window}.")
        if self.thinking not in ("", "on", "off"):
            raise InputError(f"Thinking must be on or off, not {quoted(self.thinking)}.")
        if len(self.pictures) > MAX_PICTURES:
            raise InputError(
                f"A run holds up to {MAX_PICTURES} pictures, not {len(self.pictures)}."
            )
        if "" in self.stop_strings:
            raise InputError("A stop string cannot be empty.")

    @property
    def generated_ids(self) -> tuple[int, ...]:
        return tuple(draw.token for draw in self.draws)

    def then(self, draw: Draw) -> "Run":
        return replace(self, draws=(*self.draws, draw))

    def rewound(self, n_draws: int) -> "Run":
        return replace(self, draws=self.draws[:n_draws])

    def with_prompt(self, prompt: str) -> "Run":
        """The same model and settings on another raw text."""
        return replace(self, prompt=prompt, messages=(), pictures=(), draws=(), window=None)
