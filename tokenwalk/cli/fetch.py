"""Download everything that a class needs, so that it works with no internet."""

import argparse
from collections.abc import Callable
from functools import partial

from inference import InputError
from inference.analyses.beyond import GUESTS
from inference.analyses.sound_tokens import CODEC
from inference.loading.hub import ModelFiles, tidy_name
from inference.run import VISION_MODEL
from tokenwalk.cli import options
from ui.state import presets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        metavar="M",
        help=f"{options.MODEL_HELP}; may be repeated. Default: the two that the lessons use",
    )
    parser.add_argument(
        "--no-beyond", action="store_true", help="leave out the three models of that page (730 MB)"
    )
    parser.add_argument(
        "--multimodal", action="store_true", help="add the two models of that page (900 MB)"
    )


def run(arguments: argparse.Namespace) -> int:
    """One failure does not keep the rest from being fetched."""
    models = [tidy_name(name) for name in arguments.model or presets.MODELS]
    if arguments.multimodal and VISION_MODEL not in models:
        models.append(VISION_MODEL)
    work: dict[str, Callable[[], object]] = {name: partial(_model, name) for name in models}
    for name in presets.TOKENIZERS:
        if name not in models:
            work[f"the tokenizer of {name}"] = ModelFiles(name).tokenizer
    if not arguments.no_beyond:
        work |= {name: partial(_guest, name) for name in GUESTS if name not in models}
    if arguments.multimodal:
        work[CODEC] = _codec
    failed = []
    for what, download in work.items():
        try:
            download()
        except InputError as error:
            failed.append((what, error))
            print(f"failed  {what}", flush=True)
        else:
            print(f"ready   {what}", flush=True)
    if failed:
        raise InputError(f"{len(failed)} of {len(work)} could not be fetched. {failed[0][1]}")
    named = "".join(f' --model "{x}"' if " " in x else f" --model {x}" for x in models)
    print(f"\nThis now needs no internet:\n  tokenwalk serve --classroom{named}")
    if presets.GRANITE not in models:
        print(f"For live experts, add --model {presets.GRANITE} (2.7 GB) to both commands.")
    return 0


def _model(name: str) -> None:
    """Its size in memory is not held against it: another machine may be the one that serves."""
    from inference.loading.checkpoint import check_unquantized, read_config

    files = ModelFiles(name)
    base = files.base()
    read_config(base)  # what cannot be run is refused before its weights are downloaded
    files.tokenizer_folder()
    check_unquantized(base)
    base.weights()
    if base is not files:
        files.adapter()


def _codec() -> None:
    files = ModelFiles(CODEC)
    files.config()
    files.weights()


def _guest(name: str) -> None:
    files = ModelFiles(name)
    files.weights()
    files.tokenizer()
    for file in GUESTS[name]:
        files.need(file)
