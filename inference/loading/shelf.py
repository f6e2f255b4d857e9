"""What a shared server offers: the models named at start, and only what is on disk already."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from inference.base.errors import InputError, ModelError, quoted
from inference.loading.hub import ModelFiles, cached_name

T = TypeVar("T")


@dataclass(frozen=True)
class Shelf:
    """A folder goes by its last name, so that no visitor learns a path on the server."""

    models: dict[str, str]  # as visitors know it: its name or folder
    extras: frozenset[str]  # tokenizers to compare, and the models that only one page runs

    @staticmethod
    def of(names: Iterable[str], extras: Iterable[str] = ()) -> "Shelf":
        models: dict[str, str] = {}
        bases = []
        for name in (names := list(names)):
            with suppress(InputError):
                bases.append(ModelFiles(name, [name]).base().name)  # differs under an adapter
        for name in dict.fromkeys([*names, *bases]):
            path = os.path.abspath(os.path.expanduser(name))
            is_path = os.path.isdir(path) or name.startswith((".", "~")) or os.path.isabs(name)
            last = os.path.basename(path)
            shown = cached_name(last) or last if is_path else name
            while shown in models:
                shown += "+"
            models[shown] = name
        return Shelf(models, frozenset(extras))

    def shown(self, name: str) -> str:
        return next((shown for shown, real in self.models.items() if real == name), name)

    def check_model(self, name: str) -> None:
        if name not in self.models:
            raise ModelError(
                f"This server does not have the model {quoted(name)}. "
                f"It has {', '.join(self.models)}."
            )

    def without_paths(self, text: str) -> str:
        """A library's error may name the file that it failed on."""
        from huggingface_hub.constants import HF_HUB_CACHE

        for shown, real in self.models.items():
            if shown != real:
                for path in (os.path.abspath(os.path.expanduser(real)), os.path.expanduser(real)):
                    text = text.replace(path, shown)
        roots = (HF_HUB_CACHE, tempfile.gettempdir(), sys.prefix, os.getcwd(), str(Path.home()))
        either = "|".join(re.escape(root) for root in roots if len(root) > 3)
        return re.sub(rf"(?:{either})[/\\][^\s'\"]*", "a file on the server", text)


@dataclass(frozen=True)
class ShelvedFiles(ModelFiles):
    """Never asks the hub, and opens no folder but those on the shelf."""

    shelf: Shelf | None = None

    def may_download(self) -> bool:
        return True  # there is nothing to agree to: what is missing is refused

    def _named(self, name: str) -> ModelFiles:
        assert self.shelf
        return replace(self, name=self.shelf.shown(name))

    @property
    def _folder(self) -> Path | None:
        assert self.shelf
        real = self.shelf.models.get(self.name)
        return ModelFiles(real)._folder if real else None

    def _on_disk(self, file: str) -> Path | None:
        assert self.shelf
        is_shelved = self.name in self.shelf.models or self.name in self.shelf.extras
        return super()._on_disk(file) if is_shelved else None

    def _ask(self, file: str, request: Callable[[str, str, str], T]) -> T | None:
        assert self.shelf
        if self._folder:
            return None
        if self.name not in self.shelf.extras:
            self.shelf.check_model(self.name)
        raise ModelError(
            f"{self.name} is not on this server, and visitors cannot download. "
            "Whoever runs it can add it with: tokenwalk fetch"
        )
