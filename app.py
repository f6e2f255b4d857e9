"""Tokenwalk's navigation and start-up: `streamlit run app.py`, or `tokenwalk serve`."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import BaseRoute

from ui import WEB
from ui.classroom import room
from ui.classroom.gate import Gate
from ui.classroom.identity import Identity
from ui.host import assets, health, lead_screen, open_files, room_socket
from ui.host.allowed_hosts import is_shared, refuse_other_names
from ui.host.compression import CompressedStatic
from ui.host.splash import Splash
from ui.host.startup import started, warm_up
from ui.state.launch import Launch

if TYPE_CHECKING:
    from ui.host.site import Site

_IMPORTING = threading.Lock()
BASE = f"/{st.get_option('server.baseUrlPath').strip('/')}".removesuffix("/")


def site() -> "Site":
    """The pages take a second to import, which the first paint need not wait for.

    Visitors do, all behind one lock: Plotly fails if it finds pandas or PIL half imported.
    """
    with _IMPORTING:
        return _site()


@cache
def _site() -> "Site":
    import PIL.Image  # noqa: F401 - Streamlit would import it in a visitor's thread

    from pages import MENU
    from ui.host.site import Site

    return Site(MENU, *started())


def main() -> None:
    pages = site().pages
    from ui.host import streamlit_component

    st.set_page_config(page_icon=str(WEB / "icon.svg"), layout="wide")
    # Streamlit only routes. What a page draws itself, it clears on every change of the link.
    routes = [
        st.Page(lambda: None, title=page.name, url_path=path or None, default=not path)
        for path, page in pages.items()
    ]
    streamlit_component.show(site(), pages[st.navigation(routes, position="hidden").url_path], BASE)


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    open_files.raise_limit()
    engine, launch = started()  # the model loads while the browser opens
    refuse_other_names()
    threading.Thread(target=lambda: warm_up(site()), name="importing pages", daemon=True).start()
    async with room_socket.watching(launch):
        yield
    engine.close()


def admission() -> list[Middleware]:
    launch, open_paths = Launch.current(), (BASE + health.PATH, f"{BASE}/_stcore/health")
    identity = [Middleware(Identity, BASE)] if is_shared() else []
    if not launch.join_code:
        return identity
    return [*identity, Middleware(Gate, launch, BASE, open_paths, room.current().landing)]


def class_routes() -> list[BaseRoute]:
    if not Launch.current().join_code:
        return []
    return [room_socket.route(BASE, site), lead_screen.route(BASE, site)]


app = st.App(
    main,
    lifespan=lifespan,
    routes=[health.route(BASE), *class_routes(), *assets.routes(BASE)],
    middleware=[*admission(), Middleware(CompressedStatic, BASE), Middleware(Splash)],
)
