"""Requests to the Hugging Face hub, and their failures in plain words."""

import errno
import io
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from inference.base import progress
from inference.base.commands import command
from inference.base.scheduling import turn
from inference.base.units import decimal_bytes
from inference.loading.snapshots import ADAPTER_CONFIG, CONFIG

_CANNOT_SAVE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


class _CutOffError(Exception):
    """The hub answered, but the file did not arrive whole."""


def size_of(name: str, file: str, commit: str) -> int:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    return get_hf_file_metadata(hf_hub_url(name, file, revision=commit), timeout=20).size or 0


def newest_snapshot(name: str) -> Path:
    """Download the config of `main`, as a model's or an adapter's. Its folder names the commit."""
    try:
        return download(name, CONFIG, "main").parent
    except Exception as error:
        if status_of(error) != 404:
            raise
    return download(name, ADAPTER_CONFIG, "main").parent


def download(name: str, file: str, commit: str) -> Path:
    doing = f"Downloading {file} of {name}"
    progress.report(doing)
    size = size_of(name, file, commit)  # fails at once without a network; a download would retry
    with turn().exclusively(doing):  # the client's own lock would hold up the whole engine
        if not progress.is_heard():
            return _fetch(name, file, commit, None)  # with the usual bar in the terminal
        return _fetch_and_report(name, file, commit, doing, size)


def _fetch(name: str, file: str, commit: str, bar: Any) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=commit, tqdm_class=bar))
    except Exception as error:
        if status_of(error):
            raise
        raise _CutOffError(str(error)) from None


def status_of(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _fetch_and_report(name: str, file: str, commit: str, doing: str, size: int) -> Path:
    """hf_xet counts on threads of its own, where no listener hears it. So this one looks."""
    from tqdm import tqdm

    bars: list[tqdm] = []  # hf_xet has two: bytes received, and bytes written
    is_given_up = threading.Event()

    class Counting(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, **options: Any) -> None:
            total, initial = options.get("total"), options.get("initial", 0)
            super().__init__(total=total, initial=initial, file=io.StringIO(), disable=False)
            bars.append(self)

        def update(self, n: float = 1) -> None:
            if is_given_up.is_set():
                raise InterruptedError("Nobody is waiting for this download any more.")
            super().update(n)

    pool = ThreadPoolExecutor(1, "download")
    work, is_done = pool.submit(_fetch, name, file, commit, Counting), False
    try:
        while not is_done:
            turn().pause(0.05)
            is_done, arrived = work.done(), max((bar.n for bar in bars), default=0)
            progress.report(f"{doing} ({decimal_bytes(arrived)})", min(1, arrived / (size or 1e18)))
        return work.result()
    finally:
        is_given_up.set()
        pool.shutdown(wait=False)


def why_not(name: str, error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        log_in = command("hf", "auth", "login")
        return f"{name} is gated. Accept its terms on huggingface.co, then log in with: {log_in}"
    if status_of(error) in (401, 403, 404) or isinstance(error, errors.HFValidationError):
        return (
            f"The model {name} was not found: no such folder, and no public model of that "
            "name on huggingface.co. Check the spelling."
        )
    for cause in map(os.strerror, _CANNOT_SAVE):  # by its words: hf_xet keeps no number
        if cause in str(error):
            return f"Cannot save {name} to the model cache: {cause}."
    if isinstance(error, _CutOffError):
        return f"The download of {name} was cut off. Check the network and try again."
    return (
        f"Cannot download {name}: the network or huggingface.co cannot be reached. "
        "Connect once to fetch it, or give a folder that holds the model."
    )
