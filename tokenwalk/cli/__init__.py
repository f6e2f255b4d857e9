"""The command line: which commands there are, and how they fail."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from tokenwalk import APP_FOLDER

# A command has its process to itself, so the packages go by their own names.
sys.path.insert(0, str(APP_FOLDER))

from inference.base.errors import InputError
from tokenwalk.cli import check, exercise, fetch, publish, serve, size, trace, verify

COMMANDS = {
    "serve": serve,
    "trace": trace,
    "size": size,
    "verify": verify,
    "fetch": fetch,
    "publish": publish,
    "exercise": exercise,
    "check": check,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "serve")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console that is not UTF-8 gets escapes
            stream.reconfigure(errors="backslashreplace")
    try:
        arguments = _parser().parse_args(words)
        status: int = COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except InputError as error:
        print(f"tokenwalk: {error}", file=sys.stderr)
        return 2
    except (MemoryError, RuntimeError) as error:
        from inference.loading.device import is_out_of_memory

        if not is_out_of_memory(error):
            raise
        print("tokenwalk: Out of memory. Try a shorter text or a smaller model.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tokenwalk",
        description="Step through a real language model. Without a command, it serves the app.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, allow_abbrev=False))
    return parser
