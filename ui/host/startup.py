"""Starting the app's one engine."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from inference import InputError, Run
from inference.analyses.beyond import GUESTS
from inference.analyses.outline import warm
from inference.analyses.sound_tokens import CODEC
from inference.engine import Engine, NotReadyError
from inference.engine.stored_answers import cache_folder
from inference.loading.hub import ModelFiles, download_key
from inference.loading.shelf import Shelf
from ui.host.allowed_hosts import is_shared
from ui.state.launch import Launch
from ui.state.presets import TOKENIZERS

if TYPE_CHECKING:
    from ui.host.site import Site

TIME_LIMIT = 120.0  # seconds of the engine's time for one request on a shared server


@cache
def started() -> tuple[Engine, Launch]:
    """The one engine, at work on the first model, and the launch as visitors may know it."""
    launch = Launch.current()
    files = ModelFiles(launch.models[0])
    options = (launch.device, launch.token_limit, launch.dtype)
    if is_shared():
        shelf = Shelf.of(launch.models, [*TOKENIZERS, *GUESTS, CODEC])
        engine = Engine(*options, shelf=shelf, time_limit=TIME_LIMIT, backend=launch.backend)
        named = [shelf.shown(name) for name in launch.models]
        launch = replace(launch, models=tuple(shelf.models))
    else:
        engine = Engine(*options, map(download_key, launch.models), backend=launch.backend)
        named = [launch.models[0]]
    engine.store_answers(cache_folder() / "answers", Run(model=launch.models[0]), files)
    threading.Thread(target=load_all, args=(engine, named), name="loading", daemon=True).start()
    return engine, launch


def warm_up(site: "Site") -> None:
    """Render the first page once, to read the lessons and to leave its answers on disk."""
    with suppress(InputError, NotReadyError):
        if site.respond(site.pages[""], {}, "start").waiting:
            site.engine.ask(warm, Run(model=site.launch.models[0]), visitor="start")
            site.respond(site.pages[""], {}, "start")


def load_all(engine: Engine, models: Sequence[str]) -> None:
    """Loading takes a while, so a class's models load before it comes.

    The first is asked for again at the end, in case the others have crowded it out. Whoever opens
    a model that fails is told why.
    """
    for name in [*models, models[0]]:
        with suppress(InputError, NotReadyError):
            engine.ask(warm, Run(model=name), visitor="loading", newer_than=time.time())
