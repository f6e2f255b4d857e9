"""The options of `trace` that describe the run."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import replace

from inference import (
    DEFAULT_MODEL,
    Edits,
    InputError,
    Message,
    Run,
    Sampling,
    Workbench,
)
from inference.base.reading import read_file
from inference.decoding.schema import read_schema
from inference.pictures.tiles import open_picture
from inference.run.edits import parse_head
from inference.run.sampling import parse_bias
from inference.session.chat_file import parse_chat
from inference.text.template import left_out
from tokenwalk.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("prompt", nargs="?", metavar="PROMPT")
    source.add_argument("--prompt-file", metavar="F")
    source.add_argument("--messages", metavar="F", help="a chat, as JSON or JSON lines")
    add, number, integer = parser.add_argument, options.number, options.integer
    add("--model", default=DEFAULT_MODEL, metavar="M", help=options.MODEL_HELP)
    add("--chat", action="store_true", help="send the prompt through the chat template")
    add("--image", action="append", default=[], metavar="F", help="a picture before the text")
    add("--thinking", choices=["on", "off"], default="", help="for a template with that switch")
    add("--max-new-tokens", type=integer, default=0, metavar="N")
    add("--temperature", type=number, default=1.0, metavar="T", help="0 is greedy")
    add("--top-k", type=integer, default=0, metavar="K", help="0 is off")
    add("--top-p", type=options.share, default=1.0, metavar="P", help="such as 0.9 or 90%%")
    add("--min-p", type=options.share, default=0.0, metavar="P", help="such as 0.05 or 5%%")
    add("--seed", type=integer, default=0, metavar="S")
    add("--repetition-penalty", type=number, default=1.0, metavar="R")
    add("--logit-bias", action="append", default=[], metavar="ID=V", help="ID=ban bans a token")
    add("--temperature-last", action="store_true", help="cut before applying the temperature")
    add("--stop", action="append", default=[], metavar="TEXT", help="a stop string")
    add("--schema", metavar="F", help="a JSON schema that the output must follow")
    add("--zero-head", action="append", default=[], metavar="LAYER.HEAD")
    add("--weights", choices=["q8_0", "q4_0"], default="", help="quantize the blocks' matrices")


def run_from(arguments: argparse.Namespace) -> Run:
    """Notes on what the options will not do go to stderr, so that --json stays clean."""
    run = _run(arguments)
    if run.thinking or arguments.messages is not None:
        _tell(left_out(Workbench("cpu").tokenizer(run.model), run))
    return run


def _run(arguments: argparse.Namespace) -> Run:
    sampling = Sampling(
        temperature=arguments.temperature,
        top_k=arguments.top_k,
        top_p=arguments.top_p,
        min_p=arguments.min_p,
        seed=arguments.seed,
        repetition_penalty=arguments.repetition_penalty,
        logit_bias=parse_bias(arguments.logit_bias),
        temperature_last=arguments.temperature_last,
        schema="" if arguments.schema is None else _schema(arguments.schema),
    )
    base = Run(
        model=arguments.model,
        sampling=sampling,
        stop_strings=tuple(arguments.stop),
        max_new_tokens=arguments.max_new_tokens,
        edits=Edits(
            zeroed_heads=tuple(map(parse_head, arguments.zero_head)), weights=arguments.weights
        ),
        thinking=arguments.thinking,
        pictures=tuple(map(open_picture, arguments.image)),
    )
    if arguments.messages is not None:
        chat, shown = parse_chat(read_file(arguments.messages))
        _tell(chat.notes)
        base = replace(
            base, thinking=base.thinking or chat.thinking, pictures=base.pictures + shown
        )
        return replace(base, messages=chat.messages, tools=chat.tools)
    prompt = arguments.prompt if arguments.prompt_file is None else read_file(arguments.prompt_file)
    if base.pictures or (arguments.chat and prompt):  # a picture always goes into a chat
        return replace(base, messages=(Message("user", prompt),))
    return replace(base, prompt=prompt)


def _schema(path: str) -> str:
    """Its size and its nesting are checked here, before a model loads."""
    if not (text := read_file(path)):
        raise InputError(f"The schema file {path} is empty.")
    _tell(read_schema(text).notes)
    return text


def _tell(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"tokenwalk: note: {note}", file=sys.stderr)
