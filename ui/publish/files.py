"""The files of a published site, and how they replace those of an earlier one.

All but the pages' HTML lies in a folder with a new name. The HTML is swapped in last, and the
earlier folder is removed only then, so the site is whole at every moment.
"""

import html
import json
import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from importlib import resources
from pathlib import Path, PurePosixPath

from inference import InputError
from ui import WEB, stylesheet
from ui.host.splash import SPLASH
from ui.state.page_visit import Page

LEDGER = ".tokenwalk-files.json"  # what we have written, which is all that we ever delete
_FONTS = {"Source Sans": "SourceSansVF-Upright", "Source Code Pro": "SourceCodeVF-Upright"}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · Tokenwalk</title>
<meta name="description" content="{question}">
<link rel="icon" href="data:,">
<body>
{splash}
<noscript>Tokenwalk needs JavaScript.</noscript>
<script type="module">
const root = new URL(location.pathname.replace({tail}, "/"), location.origin)
document.head.prepend(Object.assign(document.createElement("base"), {{ href: root }}))
import(new URL("{folder}/published/host.js", root)).then((host) => host.start("{path}"))
</script>
</html>
"""


def check_folder(site: Path, pages: Iterable[Page]) -> None:
    """Refuse before the work begins, if a page would replace a file that is not ours."""
    if site.exists() and not site.is_dir():
        raise InputError(f"{site} is a file. Name a folder for the site.")
    ours = _written(site)
    for name in map(_entry, pages):
        is_blocked = (site / name).parent.is_file() or os.path.lexists(site / name)
        if is_blocked and name not in ours:
            raise InputError(
                f"{site / name} was not written by Tokenwalk, or a file is in its way. Move it, or"
                " name another folder."
            )


def add_code(folder: Path) -> None:
    """The app's own scripts and styles, with the chart library and the fonts that it serves."""
    shutil.copytree(WEB, folder, ignore=shutil.ignore_patterns("*.css", "*.ts", "pages", "boot.js"))
    plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
    (folder / "plotly.min.js").write_bytes(plotly.read_bytes())
    styles = [stylesheet(), (WEB / "published" / "site.css").read_text("utf-8")]
    for family, name in _FONTS.items():
        font = next(Path(str(resources.files("streamlit"))).glob(f"static/**/{name}*.woff2"))
        shutil.copyfile(font, folder / f"{name}.woff2")
        source = f"src:url({name}.woff2);font-weight:100 900"
        styles.append(f'@font-face{{font-family:"{family}";{source}}}')
    (folder / "styles.css").write_text("".join(styles), "utf-8")


def install(made: Path, site: Path, pages: Iterable[Page]) -> None:
    folder, earlier = f"tokenwalk-{secrets.token_hex(4)}", _written(site)
    entries = {_entry(page): _html(page, folder) for page in pages}
    files = {f"{folder}/{x.relative_to(made).as_posix()}" for x in made.rglob("*") if x.is_file()}
    files |= {*entries, f"{folder}/next"}
    (site / folder).mkdir(parents=True)
    swap = site / folder / "next"
    _replace(site / LEDGER, json.dumps(sorted(earlier | files)), swap)
    shutil.copytree(made, site / folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for name, text in entries.items():
        (site / name).parent.mkdir(exist_ok=True)
        _replace(site / name, text, swap)
    _remove(site, earlier - files)
    _replace(site / LEDGER, json.dumps(sorted(files)), swap)


def _entry(page: Page) -> str:
    return f"{page.path}/index.html".lstrip("/")


def _html(page: Page, folder: str) -> str:
    own = rf"\/{page.path}" if page.path else ""
    return _PAGE.format(
        title=html.escape(page.name),
        question=html.escape(page.question),
        splash=SPLASH,
        tail=rf"/{own}(\/(index\.html)?)?$/",
        folder=folder,
        path=page.path,
    )


def _replace(file: Path, text: str, swap: Path) -> None:
    swap.write_text(text, "utf-8")
    swap.replace(file)


def _written(site: Path) -> set[str]:
    try:
        names = json.loads((site / LEDGER).read_bytes())
        return {x for x in names if (site / x).resolve().is_relative_to(site.resolve())}
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError):
        raise InputError(f"{site / LEDGER} is damaged. Publish into a new folder.") from None


def _remove(site: Path, names: set[str]) -> None:
    for name in names:
        (site / name).unlink(missing_ok=True)
    folders = {folder for name in names for folder in PurePosixPath(name).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # it holds something of somebody else's
            (site / folder).rmdir()
