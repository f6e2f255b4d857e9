"""Check the functions in an exercise file, or in a folder of hand-ins."""

import argparse
import json
import re
import sys
import textwrap
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from inference import InputError
from inference.base.reading import read_file
from inference.exercises.results import FAILED, NOT_STARTED, PASSED, Result
from tokenwalk.cli import exercise

if TYPE_CHECKING:
    from inference.exercises.checker import Checker

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FOR_A_FILE, _FOR_A_FOLDER = ("json", "junit", "results", "student", "watch"), ("csv", "yes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="such as engine.py, or a folder of hand-ins")
    exercise.add_choice(parser)
    add("--watch", action="store_true", help="check again whenever the file is saved")
    add("--json", action="store_true")
    add("--junit", metavar="F", help="write JUnit XML, for a grader")
    add("--results", metavar="F", help="write a file for the build page and the marking table")
    add("--student", metavar="NAME", help="your name, for that file")
    add("--csv", metavar="F", help="for a folder: write the table here, and do not print it")
    add("--yes", action="store_true", help="for a folder: run the students' code without asking")


def run(arguments: argparse.Namespace) -> int:
    from inference.exercises.checker import Checker, saves

    path, points = Path(arguments.file).expanduser(), exercise.chosen(arguments)
    _check_options(arguments, path)
    if path.is_dir():
        hand_ins = _hand_ins(path)
        _ask_first(len(hand_ins), arguments.yes)
        with closing(Checker(points)) as checker:
            return _mark_class(checker, hand_ins, arguments.csv)
    read_file(path)  # a wrong name is refused before anything is downloaded
    with closing(Checker(points)) as checker:
        if not arguments.watch:
            return _check(checker, path, arguments)
        for _ in saves(path):
            print(f"\n{path.name} at {time.strftime('%H:%M:%S')} (Ctrl-C stops)", file=sys.stderr)
            try:
                _check(checker, path, arguments)
            except InputError as error:
                print(f"tokenwalk: {error}", file=sys.stderr)
            checker.prepare()
    return 0


def _check_options(arguments: argparse.Namespace, path: Path) -> None:
    kind, others = ("a file", _FOR_A_FILE) if path.is_dir() else ("a folder", _FOR_A_FOLDER)
    if path.exists() and (unfit := [name for name in others if getattr(arguments, name)]):
        raise InputError(f"--{unfit[0]} is for {kind}, and {path} is not one.")
    if arguments.student and not arguments.results:
        raise InputError("--student names you in a results file. Add --results results.json.")
    for name in filter(None, (arguments.junit, arguments.results, arguments.csv)):
        target = Path(name).expanduser()
        if target.suffix.lower() == ".py" or target.resolve() == path.resolve():
            raise InputError(f"Writing to {name} could overwrite code. Choose another name.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {name}: there is no folder {target.parent}.")


def _check(checker: "Checker", path: Path, arguments: argparse.Namespace) -> int:
    results = checker.check(path)
    totals = {"points": sum(x.points for x in results), "worth": sum(x.worth for x in results)}
    if arguments.junit:
        _write(arguments.junit, junit(path.stem, results))
    if arguments.json:
        content = {"exercises": [result.summary() for result in results], **totals}
        print(json.dumps(content, indent=None if arguments.watch else 2), flush=True)
    else:
        passed = f"{sum(x.status == PASSED for x in results)} of {len(results)} exercises pass"
        score = ": {points:g} of {worth:g} points".format(**totals) * bool(arguments.exercises)
        print(f"{_plain(listing(results))}\n{passed}{score}.", flush=True)
    if arguments.results:
        from ui.state.exercise_results import Report

        print(
            f"The model writes a text with each function, for {arguments.results}", file=sys.stderr
        )
        report = Report(arguments.student or "", tuple(map(checker.with_texts, results)))
        _write(arguments.results, report.as_text())
    return 0 if all(result.status == PASSED for result in results) else 1


def listing(results: Sequence[Result]) -> str:
    """A message that several exercises share, such as a syntax error, is printed once."""
    names: dict[tuple[str, str], list[str]] = {}
    for result in results:
        message = result.message if result.status == FAILED else result.message.partition("\n")[2]
        names.setdefault((result.status, message), []).append(result.name)
    lines = []
    for status in (PASSED, NOT_STARTED, FAILED):  # what needs reading stands last
        for message in (message for its_status, message in names if its_status == status):
            label = f"{status.upper() if status == FAILED else status:<13}"
            listed = ", ".join(names[status, message])
            lines += textwrap.wrap(listed, 100, initial_indent=label, subsequent_indent=" " * 13)
            lines += [" " * 13 + line for line in message.splitlines()]
    return "\n".join(lines)


def junit(name: str, results: Sequence[Result]) -> str:
    statuses, root = [result.status for result in results], ElementTree.Element("testsuites")
    counts = {"tests": len(results), "failures": statuses.count(FAILED), "errors": 0}
    counts["skipped"] = statuses.count(NOT_STARTED)
    add = ElementTree.SubElement
    suite = add(root, "testsuite", {key: str(n) for key, n in counts.items()}, name=_plain(name))
    for result in results:
        case = add(suite, "testcase", classname=_plain(name), name=result.name)
        properties, message = add(case, "properties"), _plain(result.message)
        for key in ("points", "worth"):
            add(properties, "property", name=key, value=f"{getattr(result, key):g}")
        if result.status != PASSED:
            tag = "failure" if result.status == FAILED else "skipped"
            add(case, tag, message=message.partition("\n")[0]).text = message
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _hand_ins(folder: Path) -> dict[str, list[Path]]:
    """Each student has one Python file, or a folder with engine.py or with only one Python file."""
    found = {}
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name.casefold()):
        if entry.name.startswith((".", "__")):
            continue
        if entry.is_dir():
            files = [x for x in sorted(entry.rglob("*.py")) if not _is_hidden(x.relative_to(entry))]
            found[entry.name] = [file for file in files if file.name == "engine.py"] or files
        elif entry.suffix.lower() == ".py":
            found[entry.name if entry.stem in found else entry.stem] = [entry]
        elif entry.suffix.lower() in (".zip", ".ipynb"):
            found[entry.name] = []
    if not any(found.values()):
        raise InputError(f"There is no Python file in {folder}, nor in a folder within it.")
    return found


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) or part == "site-packages" for part in path.parts)


def _ask_first(count: int, has_agreed: bool) -> None:
    if has_agreed:
        return
    print(
        f"This runs the code of {count} hand-ins with your rights, so it could read or change your"
        " files.\nA container or a spare account is safer. Run them? [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    if not sys.stdin or sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was run. Answer y, or add --yes.")


def _mark_class(checker: "Checker", hand_ins: dict[str, list[Path]], csv: str | None) -> int:
    import pandas as pd

    from ui.components.tables import as_csv

    rows = []
    for number, (student, files) in enumerate(hand_ins.items(), start=1):
        print(f"{number} of {len(hand_ins)}: {_plain(student)}", file=sys.stderr)
        try:
            if len(files) != 1:
                raise InputError(f"Expected one engine.py, but found {len(files)} Python files.")
            results = checker.check(files[0])
            failures = (x.message.partition("\n")[0] for x in results if x.status == FAILED)
            points, note = sum(x.points for x in results), " ".join(dict.fromkeys(failures))
            row: dict[str, object] = {"points": f"{points:g}", "note": _plain(note)}
            row |= {result.name: result.status for result in results}
        except InputError as error:
            row = {"note": f"Not checked. {error}"}
        rows.append({"student": _plain(student), "of": f"{sum(checker.points.values()):g}"} | row)
    table = as_csv(pd.DataFrame(rows, columns=["student", "points", "of", *checker.points, "note"]))
    table = table.replace("\r\n", "\n")  # writing text adds Windows' line ends again
    if csv:
        _write(csv, "\ufeff" + table)  # without the mark, Excel misreads accents
    else:
        print(table, end="")
    return 0


def _plain(text: str) -> str:
    """Without the control characters that XML forbids and a terminal would obey."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def _write(name: str, text: str) -> None:
    try:
        Path(name).expanduser().write_text(text, "utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror}.") from None
