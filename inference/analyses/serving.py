"""Real requests through the real model, on the small server of `inference.serving`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from inference.analyses.stopwatch import Stopwatch
from inference.base import progress
from inference.base.errors import InputError
from inference.base.scheduling import turn
from inference.decoding.decoder import Decoder
from inference.model.info import ModelInfo
from inference.run import Run
from inference.run.edits import Edits
from inference.run.messages import Message
from inference.serving.requests import Policy, Request, Work
from inference.serving.schedule import Schedule, replay
from inference.serving.scheduler import serve
from inference.session.workbench import Walk
from inference.text.template import prompt_ids
from inference.text.token import Token

Question = tuple[str, int]  # its text, and the most tokens that its reply may have

SYSTEM = "You are a helpful assistant. Answer in one short sentence."
QUESTIONS: tuple[Question, ...] = (
    ("What is gravity?", 26),
    ("Say hi.", 8),
    ("Name a fruit.", 9),
    ("What is 2 + 2?", 10),
    ("Why is the sky blue?", 16),
    ("Name a river.", 9),
)
GAP = 2  # passes between two arrivals
STORY = (
    "The keeper of the lighthouse woke before dawn, because the wind had changed. She climbed the"
    " stairs, cleaned the salt from the glass, and looked out over the water. Far away, a small"
    " fishing boat was fighting the waves. Its engine had stopped, and the current was pulling it"
    " towards the rocks. She called the harbour by radio, but nobody answered. So she put on her"
    " coat, ran down to the shore, and pushed her own boat into the sea. It took her an hour to"
    " reach the two fishermen, and two more hours to bring them back. When they stood on land"
    " again, the sun was high and the storm was over. The men wanted to pay her, but she only asked"
    " them for some fresh fish. Who saved the fishermen?"
)
WITH_LONG_PROMPT: tuple[Question, ...] = (QUESTIONS[0], QUESTIONS[4], (STORY, 5))


@dataclass(frozen=True)
class Recording:
    """Requests and the model's greedy replies, from which any policy can be replayed."""

    texts: tuple[str, ...]
    requests: tuple[Request, ...]
    replies: tuple[tuple[Token, ...], ...]
    stop_ids: tuple[int, ...]

    @property
    def longest(self) -> int:
        """The fewest slots that a pool may have."""
        return max(request.most_slots for request in self.requests)

    def __add__(self, other: "Recording") -> "Recording":
        requests, replies = self.requests + other.requests, self.replies + other.replies
        return Recording(self.texts + other.texts, requests, replies, self.stop_ids)

    def replay(self, policy: Policy, gap: int = GAP) -> Schedule:
        ids = [[token.id for token in reply] for reply in self.replies]
        return replay(arriving(self.requests, gap), ids, policy, self.stop_ids)


def arriving(requests: Sequence[Request], gap: int) -> tuple[Request, ...]:
    """The first two arrive together. After them, one arrives every `gap` passes."""
    return tuple(replace(each, arrival=max(0, i - 1) * gap) for i, each in enumerate(requests))


def can_share(info: ModelInfo) -> bool:
    """Blocks do not hold a linear layer's state, so a request could not start from them."""
    return len(info.cached_layers) == info.n_layers


def server_run(run: Run) -> Run:
    """What of a run acts on the server: its model, and the edits that point into no text."""
    edits = replace(run.edits, patch=None, rerouted=(), no_mask=False, first_position=0)
    return Run(run.model, edits=edits)


def recorded(
    walk: Walk, questions: tuple[Question, ...] = QUESTIONS, most_tokens: int | None = None
) -> Recording:
    """Serve all questions at once, which takes the fewest passes."""
    most = min(walk.window, most_tokens or walk.window)
    requests = tuple(Request(_prompt(walk, text), limit) for text, limit in questions)
    for request in requests:
        if (length := len(request.prompt) + request.limit) > most:
            raise InputError(
                f"A request and its reply need {length:,} tokens; the limit is {most:,}."
            )
    room = sum(request.most_slots + Policy.block_size for request in requests)
    memory = "shared" if can_share(walk.info) else "paged"
    policy = Policy(memory=memory, batch_limit=len(requests), pool_size=room)
    replies = tuple(map(walk.tokenizer.tokens, served(walk, requests, policy).replies))
    return Recording(tuple(text for text, _ in questions), requests, replies, walk.info.stop_ids)


def served(walk: Walk, requests: tuple[Request, ...], policy: Policy) -> Schedule:
    """Run the requests through the model under this policy, always taking the top token."""
    from inference.serving.batched_model import BatchedModel

    turn().claim(policy.pool_size)
    model = BatchedModel(walk.model, policy, walk.model.tap(_edits(walk), ()))
    most, done = sum(request.limit for request in requests), 0

    def one_pass(batch: Sequence[Work]) -> list[int]:
        nonlocal done
        progress.report("Serving the requests", done / most)
        done += sum(work.gives_token for work in batch)
        return model.logits(batch).argmax(dim=-1).tolist()

    passes, replies = serve(requests, policy, one_pass, walk.info.stop_ids)
    return Schedule(policy, requests, tuple(passes), tuple(replies))


@dataclass(frozen=True)
class Measured:
    replies: tuple[tuple[Token, ...], ...]
    passes: int  # in which the model ran
    seconds: float


def measured(
    walk: Walk, watch: Stopwatch, requests: tuple[Request, ...], policy: Policy | None
) -> Measured:
    """Time the server. Without a policy, each request runs alone on an ordinary cache."""
    times = []
    for _ in watch.rounds(patience=3):
        start = watch.mark()
        if policy:
            schedule = served(walk, requests, policy)
            replies, passes = schedule.replies, sum(bool(each.batch) for each in schedule.passes)
        else:
            each = progress.counted(requests, "Running each request alone")
            replies = tuple(_alone(walk, request) for request in each)
            passes = sum(map(len, replies))
        times += watch.laps([start, watch.mark()])
    return Measured(tuple(map(walk.tokenizer.tokens, replies)), passes, median(times))


def _alone(walk: Walk, request: Request) -> tuple[int, ...]:
    decoder, reply = Decoder.fresh(walk.model, _edits(walk)), tuple[int, ...]()
    while len(reply) < request.limit and not (reply and reply[-1] in walk.info.stop_ids):
        reply += (int(decoder.next_logits(request.prompt + reply).argmax()),)
    return reply


def _edits(walk: Walk) -> Edits:
    return server_run(walk.run).edits


def _prompt(walk: Walk, text: str) -> tuple[int, ...]:
    """Every request begins with the same system prompt, as on a real server."""
    chat = Run(walk.run.model, messages=(Message("system", SYSTEM), Message("user", text)))
    try:
        return tuple(prompt_ids(walk.tokenizer, chat))
    except InputError:  # no chat template, or one without a system role
        return tuple(walk.tokenizer.encode(f"{SYSTEM}\n\nQuestion: {text}\nAnswer:"))
