"""From a model and lessons to a folder that any file server can host."""

import datetime
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from inference import InputError
from inference.engine import Engine
from inference.loading.hub import download_key
from ui.publish import files
from ui.publish.camera import Camera
from ui.publish.recording import Recording
from ui.state.launch import Launch
from ui.state.page_visit import Menu
from ui.state.presets import MODELS, TOKENIZERS


def publish(
    site: Path,
    menu: Menu,
    launch: Launch,
    seconds: float | None,
    lessons: Sequence[str] | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> int:
    """Write the site, and give the number of its views.

    It holds each page's opening view and the named lessons, or all of them. Further views are
    added until `seconds` have passed. With None instead, no further model is downloaded either.
    """
    began, pages = time.monotonic(), [page for section in menu.values() for page in section]
    launch = replace(
        launch, recorded=datetime.date.today().isoformat(), openings_only=seconds is None
    )
    models = [*launch.models, *(() if seconds is None else (*MODELS, *TOKENIZERS))]
    try:
        files.check_folder(site, pages)
        site.mkdir(parents=True, exist_ok=True)
        options = (launch.device, launch.token_limit, launch.dtype, map(download_key, models))
        with (
            tempfile.TemporaryDirectory(prefix="tokenwalk-") as temporary,
            closing(Engine(*options, backend=launch.backend)) as engine,
        ):
            camera, made = Camera(menu, engine, launch), Path(temporary) / "site"
            files.add_code(made)
            recording = Recording(camera, made / "views", tell)
            tell(f"Recording {len(pages)} pages from {launch.models[0]}")
            recording.add_openings()
            recording.add_lessons(camera.site.library.lessons if lessons is None else lessons)
            recording.explore(began + (seconds or 0))
            (made / "catalogue.bin").write_bytes(recording.catalogue())
            files.install(made, site, pages)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or site}: {error.strerror}.") from None
    return recording.n_views
