"""A demonstration borrows the screen, and gives the visitor's run back when it ends.

The link then holds both: the run on screen under the usual names, and the visitor's own
parameters behind a prefix. ui/web/link.js has the same rules.
"""

import re
from collections.abc import Mapping

from viz.markup import Go

OWN = "own."
_OUTLIVES_DEMO = re.compile("view|step|open|card|present|lesson.*")
END, KEEP = Go({}, demo="end"), Go({}, demo="keep")


def demo(action: Go) -> Go:
    """The same click, but what it changes lasts only until the next card or page."""
    return action | Go({}, demo="start")


def own_params(params: Mapping[str, str]) -> dict[str, str]:
    """What a demonstration has set aside. It is empty if there is none."""
    return {name.removeprefix(OWN): x for name, x in params.items() if name.startswith(OWN)}


def without_own(params: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in params.items() if not name.startswith(OWN)}


def continued(action: Go, params: Mapping[str, str]) -> Go:
    """A page that redirects is still carrying out a click, so a demonstration goes on."""
    return demo(action) if own_params(params) and not action.demo else action


def started_or_ended(params: dict[str, str], action: Go, stays: bool) -> dict[str, str]:
    """The link to which the action's own changes are then made.

    A new text, model or page ends a demonstration. A link that points at something on another
    page, such as a head, takes the demonstration along.
    """
    outliving = {name: x for name, x in params.items() if _OUTLIVES_DEMO.fullmatch(name)}
    leaves, replaces = not stays and not action.params, action.forgets and not action.demo
    if own_params(params) and (action.demo == "end" or action.fresh or leaves or replaces):
        params = outliving | own_params(params)
    if action.demo == "keep":
        return without_own(params)
    if action.demo == "start" and not own_params(params):
        return params | {OWN + name: x for name, x in params.items() if name not in outliving}
    return params
