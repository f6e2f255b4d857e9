"""A chat as the model sees it: one sequence of tokens."""

from dataclasses import dataclass, replace
from itertools import accumulate

from inference.base.arrays import shared_prefix
from inference.decoding.generation import output_text
from inference.run.messages import parse_tools
from inference.session.workbench import Walk
from inference.text.reply import CLOSE, OPEN, ToolCall, reasoning_length, tool_calls
from inference.text.template import has_thinking_switch, ignores_tools, left_out, prompt_text
from inference.text.token import Token


@dataclass(frozen=True)
class Transcript:
    tokens: tuple[Token, ...]
    kinds: tuple[str, ...]  # for each token: "template", "typed", "reasoning" or "output"
    answer: str  # the reply without its reasoning
    calls: tuple[ToolCall, ...]
    tools_ignored: bool
    reasoning: str = ""  # the text of the reasoning tokens, without its tags
    has_thinking_switch: bool = False
    is_thinking: bool = False  # whether the template lets this reply begin with reasoning
    notes: tuple[str, ...] = ()  # on what the template leaves out


def transcript(walk: Walk) -> Transcript:
    run, tokenizer, n_prompt = walk.run, walk.tokenizer, len(walk.prompt_ids)
    text = prompt_text(tokenizer, run)
    spans = [_span_of_message(walk, text, index) for index in range(len(run.messages))]
    kinds = [
        "typed" if any(max(start, a) < min(end, b) for a, b in spans) else "template"
        for start, end in tokenizer.encoding(text, framed=False).offsets
    ]
    reply = [token.bytes for token in walk.tokens[n_prompt:]]
    thought = reasoning_length(text.encode(), b"".join(reply))
    starts = list(accumulate(map(len, reply), initial=0))[:-1]
    kinds += ["reasoning" if start < thought else "output" for start in starts]
    reasoning, answer = "", output_text(walk)
    if thought:
        reasoning, _, answer = answer.partition(CLOSE.decode())
        reasoning, answer = reasoning.strip().removeprefix(OPEN.decode()).strip(), answer.lstrip()
    has_switch = has_thinking_switch(tokenizer)
    return Transcript(
        tokens=walk.tokens,
        kinds=tuple(kinds),
        answer=answer,
        calls=tool_calls(answer, parse_tools(run.tools) if run.tools else ()),
        tools_ignored=ignores_tools(tokenizer, run),
        reasoning=reasoning,
        has_thinking_switch=has_switch,
        is_thinking=has_switch and text != prompt_text(tokenizer, replace(run, thinking="off")),
        notes=left_out(tokenizer, run),
    )


def _span_of_message(walk: Walk, text: str, index: int) -> tuple[int, int]:
    """Where a message's own words stand: the part of the text that changes when they do."""
    messages = list(walk.run.messages)
    messages[index] = replace(messages[index], content="\U0010fffd")
    other = prompt_text(walk.tokenizer, replace(walk.run, messages=tuple(messages)))
    return shared_prefix(text, other), len(text) - shared_prefix(text[::-1], other[::-1])
