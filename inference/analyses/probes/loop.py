"""Probes of generation: chats, the KV cache, and the work of a step."""

from inference.analyses import cache
from inference.analyses.chat import transcript
from inference.analyses.probes.registry import Focus, Value, register, say, yes_or_no
from inference.analyses.stopwatch import Stopwatch
from inference.analyses.timing import pass_cost
from inference.run.messages import Message
from inference.session.workbench import Walk


@yes_or_no
def rereads_earlier_turns(walk: Walk, _: Focus) -> Value:
    """Whether a second turn's input holds the first. Without a template, the turns are joined."""
    first = walk.run.messages[0].content if walk.run.messages else walk.run.prompt
    turns = (Message("user", first), Message("assistant", "I see."), Message("user", "Why?"))
    if walk.tokenizer.wrapped.chat_template:
        second = walk.but(messages=turns, draws=())
    else:
        second = walk.with_prompt("\n".join(turn.content for turn in turns))
    return say(first.strip() in walk.tokenizer.text(second.ids))


@register("number")
def template_tokens(walk: Walk, _: Focus) -> Value:
    if not walk.tokenizer.wrapped.chat_template:
        return 0
    chat = walk.but(messages=walk.run.messages or (Message("user", walk.run.prompt),), draws=())
    return transcript(chat).kinds.count("template")


@register("number", unit="B")
def kv_bytes_per_token(walk: Walk, _: Focus) -> Value:
    return walk.trace.cache.first(1).nbytes


@register("number")
def vectors_cached(walk: Walk, _: Focus) -> Value:
    """For one token, layer and KV head."""
    info = walk.info
    vector = info.d_head * info.value_bytes * info.n_kv_heads * len(info.cached_layers)
    return walk.trace.cache.first(1).nbytes / vector


@yes_or_no
def cache_changes_text(walk: Walk, _: Focus) -> Value:
    found = cache.race(walk, Stopwatch(walk), 8)
    return say(found.cached.tokens != found.uncached.tokens)


@yes_or_no
def later_steps_read_more(walk: Walk, _: Focus) -> Value:
    n = len(walk.ids)
    return say(pass_cost(walk, 1, n + 100).bytes > pass_cost(walk, 1, n).bytes)


@register("choice", "input", "output")
def costlier_tokens(walk: Walk, _: Focus) -> Value:
    """Which reads more bytes: one pass over 128 tokens, or 128 passes over one."""
    writing = sum(pass_cost(walk, 1, n + 1).bytes for n in range(128))
    return "output" if writing > pass_cost(walk, 128, 128).bytes else "input"


@register("choice", "token", "request", "none")
def experts_are_chosen_per(walk: Walk, _: Focus) -> Value:
    if not walk.info.routed_layers:
        return "none"
    chosen = walk.trace.picks.filled[0].sort().values
    return "request" if (chosen == chosen[0]).all() else "token"


@register("number")
def positions_without_cache(walk: Walk, _: Focus) -> Value:
    """Computed on the way to 20 new tokens, if every pass starts from the beginning."""
    return sum(len(walk.ids) + generated for generated in range(20))
