"""Write the starter file of the programming exercises."""

import argparse
from pathlib import Path

from inference import InputError
from inference.base.commands import command
from inference.exercises.catalogue import ONE_POINT_EACH, Points, parse_points, starter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="gets the file engine.py")
    add_choice(parser)


def add_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exercises",
        metavar="LIST",
        help="only these, each with its points if not 1: softmax,rope=2,attention=3",
    )


def chosen(arguments: argparse.Namespace) -> Points:
    return ONE_POINT_EACH if arguments.exercises is None else parse_points(arguments.exercises)


def run(arguments: argparse.Namespace) -> int:
    points, file = chosen(arguments), Path(arguments.folder).expanduser() / "engine.py"
    text, choice = starter(points), []
    if arguments.exercises is not None:
        choice = ["--exercises", ",".join(f"{name}={worth:g}" for name, worth in points.items())]
        text = text.replace(" --watch       ", f" --watch {' '.join(choice)}\n{' ' * 44}", 1)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        if file.exists():
            raise InputError(f"{file} exists already, and was left as it is.") from None
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
    print(f"Wrote {file}. Open it in your editor, and check your work with one of these:")
    print(f"  {command('tokenwalk', 'check', str(file), '--watch', *choice)}")
    print(f"  {command('tokenwalk', 'serve', '--exercise', str(file))}")
    if "def main(" in text:
        print(f"Once part 1 passes:\n  {command('python', str(file), 'Once upon a time')}")
    return 0
