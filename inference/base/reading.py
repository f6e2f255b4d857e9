"""Reads what people hand us: text files, JSON and typed numbers."""

import codecs
import json
import logging
import math
import re
import string
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

from inference.base.errors import InputError, quoted
from inference.base.limits import MAX_JSON_DEPTH, MAX_TEXT_BYTES, check_size, check_text

_LOG = logging.getLogger("tokenwalk")
_MARKS = (  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_GROUPED = r"[1-9][0-9]{0,2}([, _\u00a0\u202f][0-9]{3}){1,9}"
_SUFFIXES = {"k": "e3", "K": "e3", "M": "e6"}
_WORD = r"[^\W\d_]{2,}"
_BYTES = {"b": 1, "byte": 1, "bytes": 1} | {
    f"{letter}{ending}": base**power
    for power, letter in enumerate("kmgt", start=1)
    for ending, base in (("b", 1000), ("ib", 1024))
}


def read_file(path: str | Path) -> str:
    file = Path(path).expanduser()
    try:
        check_size(file.stat().st_size, file.name)
        with file.open("rb") as stream:
            data = stream.read(MAX_TEXT_BYTES + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return decode_file(data, file.name)


def decode_file(data: bytes, what: str, tell: Callable[[str], None] = _LOG.warning) -> str:
    """A file's text, whichever way it was saved. CRLF reads as LF; one final newline is dropped."""
    check_size(len(data), what)
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            if encoding == "cp1252":
                tell(f"{what} is not UTF-8, so it was read as Windows-1252. Check its accents.")
            return text.replace("\r\n", "\n").removesuffix("\n")
    raise InputError(f"{what} is not text in UTF-8, UTF-16 or Windows-1252.")


def _likely_encodings(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if abs(odd - even) * 8 > len(data):  # unmarked UTF-16: Latin text has every other byte zero
        return ("utf-16-le" if odd > even else "utf-16-be",)
    return ("utf-8", "cp1252")


def parse_json(text: str, what: str) -> Any:
    check_text(text, what)
    too_deep = InputError(f"{what} is nested more than {MAX_JSON_DEPTH} levels deep.")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{what} is not JSON: {error.msg} (line {error.lineno}, column {error.colno})."
        ) from None
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise InputError(f"{what} holds a number with too many digits.") from None
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        nested = (item for item in level if isinstance(item, dict | list))
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    if level:
        raise too_deep
    check_text(compact_json(value), what)  # an escape can spell a lone surrogate
    return value


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def parse_number(text: str, what: str, is_large: bool = False) -> float:
    """A finite number: 0.7, 0,7, 1,792.5, 1e-3 or 128k.

    1,000 could be one or a thousand. It is a thousand where `is_large` says that such are usual.
    """
    spelled = text.strip().replace("−", "-")
    if not is_large and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", spelled):
        raise InputError(f"{what} {quoted(text)} is ambiguous: write it without a comma.")
    if is_large and re.fullmatch(r"[+-]?[1-9]\d*(,\d{3})+(\.\d*)?", spelled):
        spelled = spelled.replace(",", "")
    number = float(_plain(spelled) or "nan")
    if not math.isfinite(number):
        raise InputError(f"{what} must be a finite number, not {quoted(text)}.")
    return number


def parse_integer(text: str, what: str) -> int:
    """32768, 32,768 or 128k. In a whole number, a comma before three digits can only group them."""
    spelled = text.strip().replace("−", "-")
    is_whole = re.fullmatch(rf"[+-]?([0-9]{{1,30}}|{_GROUPED}|[0-9.,]{{1,20}} ?[kKM])", spelled)
    number = Fraction(plain) if is_whole and (plain := _plain(spelled)) else None
    if number is None or number.denominator != 1:
        raise InputError(f"{what} must be a whole number, not {quoted(text)}.")
    return int(number)


def _plain(spelled: str) -> str | None:
    """A number as Python writes it, without groups, a decimal comma or a suffix."""
    if re.match(rf"[+-]?{_GROUPED}(?![0-9])", spelled):
        spelled = re.sub(r"[, _\u00a0\u202f](?=[0-9]{3}(?![0-9]))", "", spelled)
    found = re.fullmatch(
        r"([+-]?(?:\d+\.?\d*|\.\d+))(?:([eE][+-]?\d+)| ?([kKM]))?", spelled.replace(",", ".")
    )
    return found and found[1] + (found[2] or _SUFFIXES.get(found[3], ""))


def without_words(text: str, words: str) -> str:
    """The number in "layer 18" or "64 sequences", if those words are among the given ones."""
    stems = {word.removesuffix("s") for word in re.findall(_WORD, words.lower())}
    found = re.fullmatch(
        rf"(?:({_WORD}) ?)?(.*?\d[%.]?(?: ?[kKM]\b)?)\s*(?:({_WORD})[\w/ ]*)?", text.strip()[:200]
    )
    if not found or len(text) > 200:
        return text
    is_known = all(x.lower().removesuffix("s") in stems for x in (found[1], found[3]) if x)
    return found[2] if is_known else text


def parse_share(text: str, what: str) -> float:
    """A number such as 0.75, which may also be written as 75%."""
    number, percent, rest = text.strip().rpartition("%")
    return parse_number(number, what) / 100 if percent and not rest else parse_number(text, what)


def parse_bytes(text: str, what: str, unit: str = "B") -> float:
    """Bytes, from a size such as 1 GiB or 81,559 MiB. A bare number is in `unit`."""
    number = text.strip().rstrip(string.ascii_letters)
    number, written = number.strip(), text.strip().removeprefix(number)
    if (size := _BYTES.get((written or unit).lower())) is None:
        raise InputError(f"{what} must be a size such as 24 GB or 1 GiB, not {quoted(text)}.")
    return size * parse_number(number, what, is_large=True)


def parse_answer(text: str, unit: str = "", question: str = "") -> float:
    """A number as students type it: 46,080, 85,7, 75%, 1 GiB, or with a word of the question.

    ui/web/numbers.js does the same for a published site. tests/cases/numbers.json holds both to it.
    """
    if unit.lower() in _BYTES and text.rstrip()[-1:].isalpha():
        return parse_bytes(text, "The answer") / _BYTES[unit.lower()]
    spelled = without_words(text, question).strip().removesuffix("%")
    spelled = spelled.strip(" " + {"$": "$", "×": "×x"}.get(unit, ""))
    return parse_number(spelled, "The answer", is_large=True)
