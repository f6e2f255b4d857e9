"""What goes on the projector: the address, the join code and a QR code that carries both."""

from collections.abc import Mapping
from urllib.parse import urlsplit

import segno

from ui.components import widgets as w
from ui.state.invitation import NETWORK, PERSONAL, Invitation
from viz.markup import Go, Node, el, go

LONGEST = 300  # characters: a longer link makes a QR code too fine to scan from a seat


def invitation_card(invitation: Invitation, path: str, params: Mapping[str, str]) -> Node:
    link = invitation.link(path, {k: v for k, v in params.items() if k not in PERSONAL})
    if len(link) > LONGEST:
        link = invitation.link()  # the bare address leads to the room's view
    close = go(invite=None) | Go({NETWORK: None})
    return el(
        "div.invitation",
        _qr_code(link),
        el(
            "div",
            el("p", "Scan the code, or go to"),
            el("p.address", invitation.address.removesuffix("/")),
            el("p", "and type the join code"),
            el("p.code", invitation.code),
            el("p.note", "Either way, students start on the view that you had open."),
            el(
                "div.inline",
                el("button.pill", "Copy a link to this view", data_do="share"),
                el("button.pill", "Close", go=close, data_keys="Escape", data_focus=True),
            ),
            _other_addresses(invitation),
        ),
    )


def _other_addresses(invitation: Invitation) -> Node | None:
    buttons = [
        w.pill(urlsplit(address).hostname or address, Go({NETWORK: str(index)}))
        for index, address in enumerate(invitation.choices)
        if address != invitation.address
    ]
    note = w.note("If phones cannot connect, use another address of this computer:")
    return el("div.other-addresses", note, w.row(buttons)) if buttons else None


def _qr_code(link: str) -> Node:
    """Black on white in both themes, which is what cameras expect."""
    rows = list(segno.make_qr(link, error="l").matrix_iter(border=3))
    cells = (f"M{x} {y}h1v1h-1z" for y, row in enumerate(rows) for x, on in enumerate(row) if on)
    return el(
        "svg",
        el("rect", width=len(rows), height=len(rows), fill="#fff"),
        el("path", d="".join(cells), fill="#000"),
        viewBox=f"0 0 {len(rows)} {len(rows)}",
        shape_rendering="crispEdges",
        role="img",
        aria_label=f"A QR code for {link}",
    )
