"""Tokenwalk's navigation and start-up: `streamlit run app.py`, or `tokenwalk serve`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache

import streamlit as st

from inference import Run
from inference.analyses.outline import outline
from inference.engine import Engine, NotReadyError
from inference.loading.hub import download_key
from pages import MENU, PAGES
from ui import assets, mount
from ui.launch import Launch
from ui.respond import Site


@cache
def site() -> Site:
    launch = Launch.current()
    allowed = map(download_key, launch.models)
    return Site(MENU, Engine(launch.device, launch.token_limit, launch.dtype, allowed), launch)


def main() -> None:
    st.set_page_config(page_icon=str(assets.WEB / "icon.svg"), layout="wide")
    # Streamlit only routes. What a page draws itself, it clears on every change of the link.
    routes = [
        st.Page(lambda: None, title=page.name, url_path=path or None, default=not path)
        for path, page in PAGES.items()
    ]
    mount.show(site(), PAGES[st.navigation(routes, position="hidden").url_path])


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    with suppress(NotReadyError):  # the model loads while the browser opens
        site().engine.ask(outline, Run(model=site().launch.models[0]), wait=0)
    yield
    site().engine.close()


app = st.App(main, lifespan=lifespan, routes=assets.routes())
