"""Which exercises there are, their hints, and the starter file, which holds their tasks."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from inference.base.errors import InputError, quoted
from inference.base.reading import parse_number

STARTER = Path(__file__).parents[2] / "lessons" / "exercises" / "engine.py"
Points = dict[str, float]  # by exercise

HINTS = {
    "softmax": (
        "Adding one number to all scores of a row does not change their shares.",
        "Subtract each row's largest score first. Then no power is larger than 1.",
        "Give max and sum axis=-1 and keepdims=True, so that each result lines up with its row.",
    ),
    "rms_norm": (
        "Each token has a size of its own, so take the mean along the last axis.",
        "(x * x).mean(axis=-1, keepdims=True) is [token, 1]. Add eps before you take the root.",
    ),
    "rope": (
        "Make a table of angles first: [token, d_head / 2]. All heads use the same table.",
        "With half = d_head // 2, the frequencies are theta ** (-np.arange(half) / half).",
        "a is x[..., :half], and b is x[..., half:]. Join the new a and b with np.concatenate.",
    ),
    "attention": (
        "Start with one head, and as many queries as keys. The first cases are like that.",
        "np.repeat(k, n_heads // n_kv_heads, axis=0) gives each head its keys.",
        "Query i is token n_keys - n_queries + i. Set the scores of all later keys to -np.inf.",
    ),
    "ffn": (
        "x @ gate.T and x @ up.T are both [token, d_ffn].",
        "SiLU bends only the gate's result. Multiply the two results with *, and not with @.",
    ),
    "block": (
        "Keep x apart from its normed copy. The matrices read the copy, and results add to x.",
        "To cut into heads, reshape to [token, head, d_head], and then swap the first two axes.",
        "To join the heads, swap the axes back before you reshape to [token, head * d_head].",
    ),
    "forward": (
        'weights["embedding"][ids] picks all rows at once.',
        "Each layer's output is the next layer's input. The final norm comes once, after the loop.",
    ),
    "sample_probabilities": (
        "np.argsort(-logits) lists the ids, likeliest first. Both cuts are easy in that order.",
        "To cut a token, set its logit to -np.inf. Softmax then scales the others for you.",
        "Top-p keeps a token if the tokens before it add up to less than top_p. Use np.cumsum.",
    ),
    "sample": (
        "np.cumsum of the sorted probabilities says where each stretch ends.",
        "Find the first end above the random number. Then turn that place back into an id.",
    ),
    "generate": (
        "Keep the new ids in a list of their own. The model reads ids + new.",
        "forward gives a row for every token, but only the last row is about the next token.",
    ),
    "cached_block": (
        "Start from a copy of your block. keys.shape[1] is the number of stored tokens.",
        "The stored keys are rotated already. Rotate only the new ones, and join along axis 1.",
    ),
    "cached_generate": (
        'Each layer starts with np.zeros((config["n_kv_heads"], 0, config["d_head"]), np.float32).',
        "A pass is like forward, but it calls cached_block, and keeps what each layer returns.",
        "Keep a list of the tokens to send: first the prompt, and from then on [the newest id].",
    ),
    "quantize": (
        "np.abs(blocks).max(axis=1) gives each block's largest absolute weight.",
        "For a block of zeros, divide by 1 instead of by its scale. np.where can do that.",
    ),
    "tiled_attention": (
        "Start with largest = -inf and both sums at 0. Loop over range(0, n_keys, tile).",
        "Key j of a tile is token start + j. The mask needs that position.",
        "Before you add a tile, multiply both sums by e^(old largest - new largest).",
    ),
    "accept_draft": (
        "Row i of draft and of target is about drafted[i]. Compare their entries for that id.",
        "Return from inside the loop at the first rejection. By then, i tokens are accepted.",
    ),
    "paged_cache": (
        "With size = pool.shape[1], position p lies in block table[p // size], at slot p % size.",
        "table.append(free.pop(0)) takes a block. pool[table] gives the table's blocks in order.",
    ),
}
NAMES = tuple(HINTS)
FIRST_PART = NAMES[: NAMES.index("quantize")]
ONE_POINT_EACH: Points = dict.fromkeys(NAMES, 1)


@dataclass(frozen=True)
class Task:
    """An exercise as its stub in the starter file puts it."""

    signature: str
    purpose: str
    method: str
    shapes: str
    worked_case: str
    view: str  # in the app: a path, and maybe a query


@cache
def task(name: str) -> Task:
    stub = _functions(STARTER.read_text("utf-8"))[name]
    *prose, worked_case, link = (ast.get_docstring(stub) or "").split("\n\n")
    purpose, method, shapes = (" ".join(paragraph.split()) for paragraph in prose)
    signature = f"{name}({ast.unparse(stub.args)})"
    return Task(signature, purpose, method, shapes, worked_case, link.rpartition("/")[2])


def starter(chosen: Collection[str] = NAMES) -> str:
    """The file for a learner, without the stubs that were not chosen."""
    text = STARTER.read_text("utf-8")
    lines = text.splitlines(keepends=True)
    for name, stub in reversed(_functions(text).items()):
        if name in NAMES and name not in chosen:
            del lines[stub.lineno - 1 : (stub.end_lineno or 0) + 2]
    text = "".join(lines)
    if not set(FIRST_PART) <= set(chosen):  # then the file cannot write text
        text = re.sub(
            r".*python engine.py \".*\n|import argparse\n\n", "", text.split("def main(")[0]
        )
    if set(chosen) <= set(FIRST_PART):
        text = re.sub(r"# Part 2.*\n+", "", text)
    return text.rstrip() + "\n"


def parse_points(text: str) -> Points:
    """From "softmax, rope=2.5". An exercise without a number is worth 1 point."""
    points: Points = {}
    for entry in re.sub(r"\s*=\s*", "=", text).replace(",", " ").split():
        name, is_given, number = entry.partition("=")
        if name not in NAMES:
            raise InputError(f"There is no exercise {quoted(name)}. They are: {', '.join(NAMES)}.")
        if name in points:
            raise InputError(f"The exercise {name} is named twice.")
        points[name] = parse_number(number, f"The points for {name}") if is_given else 1
        if points[name] < 0:
            raise InputError(f"The points for {name} must be 0 or more, not {number}.")
    if not points:
        raise InputError("Name at least one exercise, as in softmax,rope=2.")
    return {name: points[name] for name in NAMES if name in points}


def _functions(source: str) -> dict[str, ast.FunctionDef]:
    return {x.name: x for x in ast.parse(source).body if isinstance(x, ast.FunctionDef)}
