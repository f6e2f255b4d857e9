"""A model's tokenizer, exactly as its tokenizer.json defines it."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from inference.base.errors import ModelError, first_line, quoted
from inference.base.limits import check_text
from inference.base.picture_id import PictureId
from inference.base.reading import parse_json, read_file
from inference.text.picture_marks import IMAGE, PictureShapes, picture_shapes
from inference.text.token import Token, joined

PROCESSOR_TEMPLATE = "chat_template.json"


class Tokenizer:
    def __init__(self, folder: Path, name: str, model_folder: Path | None = None) -> None:
        """For an adapter, `model_folder` holds the config of its base model."""
        from transformers import PreTrainedTokenizerFast, logging

        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        try:  # not AutoTokenizer, which rebuilds some tokenizers and loses rules on the way
            self.wrapped: Any = PreTrainedTokenizerFast.from_pretrained(
                folder, local_files_only=True
            )
        except Exception as error:  # tokenizers raises plain Exception
            raise ModelError(f"The tokenizer of {name} is damaged: {first_line(error)}") from None
        if not self.wrapped.chat_template:
            self.wrapped.chat_template = processor_template(folder / PROCESSOR_TEMPLATE)
        self.name, self._model_folder = name, model_folder or folder
        self.nbytes = 30 * (folder / "tokenizer.json").stat().st_size  # roughly, once parsed
        self.backend: Any = self.wrapped.backend_tokenizer
        self.backend.no_truncation()
        self.backend.no_padding()
        self._added = self.backend.get_added_tokens_decoder()
        self._byte_level = "ByteLevel" in repr(self.backend.decoder)

    def encode(self, text: str, plain_specials: bool = False, framed: bool = True) -> list[int]:
        """Text to ids. `framed` lets the tokenizer add its own tokens, such as one to begin."""
        ids: list[int] = self.encoding(text, plain_specials, framed).ids
        return ids

    def encoding(self, text: str, plain_specials: bool = False, framed: bool = True) -> Any:
        check_text(text, "The prompt")
        self.backend.encode_special_tokens = plain_specials
        return self.backend.encode(text, add_special_tokens=framed)

    def token(self, token_id: int) -> Token:
        if isinstance(token_id, PictureId):
            square, thumbnail = token_id.square, token_id.thumbnail
            return Token(int(token_id), IMAGE.encode(), True, square=square, thumbnail=thumbnail)
        if added := self._added.get(token_id):
            is_literal = added.special or self._byte_level  # Gemma adds runs of ▁ for indentation
            text = added.content if is_literal else added.content.replace("▁", " ")
            return Token(token_id, text.encode(), special=added.special)
        piece = self.backend.id_to_token(token_id)
        if piece is None:
            return Token(token_id, b"", unused=True)
        return Token(token_id, self.piece_bytes(piece))

    def tokens(self, ids: Iterable[int]) -> tuple[Token, ...]:
        return tuple(self.token(x if isinstance(x, int) else int(x)) for x in ids)

    def text(self, ids: Iterable[int]) -> str:
        return joined(self.tokens(ids))

    def after_round_trip(self, text: str, plain_specials: bool = False) -> str:
        """What is left of a text once it has been through ids and back."""
        ids = self.encode(text, plain_specials, framed=False)
        return str(self.backend.decode(ids, skip_special_tokens=False))

    def piece_bytes(self, piece: str) -> bytes:
        """The bytes that an entry of the vocabulary stands for."""
        if self._byte_level and all(character in _BYTE_OF for character in piece):
            return bytes(_BYTE_OF[character] for character in piece)
        if re.fullmatch("<0x[0-9A-F]{2}>", piece):
            return bytes.fromhex(piece[3:5])
        return piece.replace("▁", " ").encode()

    def disagreement(self, other: "Tokenizer") -> str:
        """How one id means two things, if any does. Either may have tokens that the other lacks."""
        ours, theirs = self.backend.get_vocab(), other.backend.get_vocab()
        pieces = {token: piece for piece, token in ours.items()}
        differing = sorted(
            (token, piece)
            for piece, token in theirs.items()
            if pieces.get(token, piece) != piece or ours.get(piece, token) != token
        )
        if not differing:
            return ""
        token, piece = differing[0]
        here = quoted(pieces[token]) if token in pieces else "unused"
        return (
            f"They disagree on {len(differing):,} of the ids. For example, {token} is {here} in"
            f" {self.name}, and {quoted(piece)} in {other.name}."
        )

    @cached_property
    def picture_shapes(self) -> PictureShapes | None:
        return picture_shapes(self._model_folder / "config.json")

    @cached_property
    def vocabulary(self) -> tuple[Token, ...]:
        return self.tokens(sorted(self.backend.get_vocab().values()))

    @cached_property
    def merge_ranks(self) -> dict[tuple[str, str], int] | None:
        """Byte-pair encoding's merges in the order it learned them; None for other algorithms."""
        model = json.loads(self.backend.to_str())["model"]
        if model["type"] != "BPE":
            return None
        return {(left, right): rank for rank, (left, right) in enumerate(model["merges"])}


def processor_template(file: Path | None) -> str | None:
    """A model that reads pictures may keep its chat template only in this file."""
    if file is None or not file.is_file():
        return None
    match parse_json(read_file(file), file.name):
        case {"chat_template": str(template)}:
            return template
    raise ModelError(f"{file.name} holds no chat_template.")


def eos_id(folder: Path) -> int | None:
    """The tokenizer's end-of-sequence token, read from its files without building it."""

    def fields(file: str) -> dict[str, Any]:
        try:
            found = json.loads((folder / file).read_bytes())
        except (OSError, ValueError):  # a damaged tokenizer is refused where it is built
            return {}
        return found if isinstance(found, dict) else {}

    config = fields("tokenizer_config.json")
    eos = config.get("eos_token") or fields("special_tokens_map.json").get("eos_token")
    eos = eos.get("content") if isinstance(eos, dict) else eos
    if not isinstance(eos, str):
        return None
    for number, token in (config.get("added_tokens_decoder") or {}).items():
        if token["content"] == eos:
            return int(number)
    whole = fields("tokenizer.json")
    added = {token["content"]: token["id"] for token in whole.get("added_tokens", ())}
    vocabulary = whole.get("model", {}).get("vocab", {})
    if isinstance(vocabulary, list):  # Unigram lists its pieces in order, each with a score
        vocabulary = {piece: number for number, (piece, _) in enumerate(vocabulary)}
    found: int | None = added.get(eos, vocabulary.get(eos))
    return found


def _byte_alphabet() -> dict[str, int]:
    """Byte-level vocabularies spell each byte as one printable character."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(b): b for b in printable} | {chr(256 + i): b for i, b in enumerate(others)}


_BYTE_OF = _byte_alphabet()
