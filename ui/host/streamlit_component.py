"""The Streamlit side: one component carries the screen out, and the link comes back."""

import itertools
import json
import uuid
from collections.abc import Mapping

import streamlit as st

from inference.base.limits import MAX_TEXT_BYTES
from inference.loading.hub import tidy_name
from ui import WEB
from ui.classroom.gate import ROLE_HEADER
from ui.classroom.identity import PERSON_HEADER
from ui.host.site import Reply, Site
from ui.state.browser_store import BrowserStore
from ui.state.invitation import NETWORK, Invitation
from ui.state.link import SHARED_KEYS
from ui.state.page_visit import Page
from viz.theme import PALETTE
from viz.wire import to_json

_serial = itertools.count()
_BOOT = (WEB / "boot.js").read_text(encoding="utf-8")


def show(site: Site, page: Page, base: str = "") -> None:
    tab = st.session_state.setdefault("tab", uuid.uuid4().hex)
    person = st.context.headers[PERSON_HEADER] if site.engine.shelf else tab
    visitor = f"{person}/{tab}"
    # Consent, polls, a drag's steps and queries too long for an address arrive as a post.
    post = st.session_state.get("screen", {}).get("post") or {}
    asked = post.get("params", st.query_params.to_dict())
    origin, role = (st.context.headers.get(name, "") for name in ("Origin", ROLE_HEADER))
    network = st.session_state["network"] = asked.get(NETWORK, st.session_state.get("network", ""))
    invitation = Invitation.of(site.launch, origin, base, role, network)
    if post.get("allow") and not site.engine.shelf:
        site.engine.allow(tidy_name(post["allow"]))
    if st.session_state.get("asked") != (page.path, asked):
        st.session_state["asked"] = (page.path, asked)
        site.engine.withdraw(visitor)
    browser = BrowserStore(post.get("personal", st.session_state.get("personal")))
    reply = site.respond(page, asked, visitor, invitation=invitation, browser=browser)
    st.session_state["personal"] = browser.items
    component = st.components.v2.component("tokenwalk", js=_BOOT, isolate_styles=False)
    data = encode(reply, page, asked, invitation, browser, bool(post))
    component(key="screen", data=data, on_post_change=lambda: None)


def encode(
    reply: Reply,
    page: Page,
    asked: Mapping[str, str],
    invitation: Invitation | None = None,
    browser: BrowserStore | None = None,
    was_posted: bool = False,
) -> bytes:
    step = reply.next_step
    message = {
        "serial": next(_serial),  # an unchanged message would not reach the browser's code
        "page": page.path,
        "title": f"{page.name} · Tokenwalk",
        "asked": asked,
        "params": reply.params,
        "next": step and json.loads(step[0].as_json()) | {"after": step[1]},
        "waiting": reply.waiting,
        "screen": reply.screen,
        "wasPosted": was_posted,
        "lasting": page.lasting_options,
        "sharedKeys": SHARED_KEYS,
        "invitation": invitation and vars(invitation),
        "personal": vars(browser) if browser and browser.is_used else None,
        "palette": PALETTE,
        "maxBytes": MAX_TEXT_BYTES,
    }
    return to_json(message).encode()
