"""Who can reach this server. On loopback, it answers only to loopback's names.

Otherwise any website could point a name of its own at 127.0.0.1, and drive the app from there.
"""

from functools import cache

from streamlit import config

from ui.state.launch import Launch, is_loopback

LOOPBACK = ("localhost", "*.localhost", "127.0.0.1", "::1")


@cache
def is_shared() -> bool:
    """Whether other machines can reach it, perhaps through a proxy. Then visitors get limits."""
    is_behind_proxy = config.get_option("server.baseUrlPath").strip("/")
    has_other_names = config.get_option("server.allowedHosts")
    is_local = is_loopback(config.get_option("server.address") or "")
    return bool(Launch.current().join_code or is_behind_proxy or has_other_names or not is_local)


def refuse_other_names() -> None:
    if not is_shared():
        config.set_option("server.allowedHosts", [*LOOPBACK, config.get_option("server.address")])
