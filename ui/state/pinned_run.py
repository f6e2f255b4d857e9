"""A second run in the link, kept for comparison: its own query, as the value of one parameter."""

from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from inference import InputError, Run
from inference.base.limits import MAX_TOKENS
from ui.state.demonstration import OWN, own_params
from ui.state.link import read_link, write_link
from ui.state.options import Text
from ui.state.page_visit import Visit
from viz.markup import Go

PINNED = Text("pinned", "The pinned run")


def pin(run: Run) -> Go:
    return Go({PINNED.name: urlencode(write_link(run))})


def keep_pinned(visit: Visit, run: Run) -> Go:
    """The visitor's own pin, which also outlasts a demonstration that is under way."""
    query = pin(run).params[PINNED.name]
    return pin(run) | Go({OWN + PINNED.name: query} if own_params(visit.options) else {})


def pinned_run(visit: Visit) -> Run | None:
    """One that cannot be read whole is reported and dropped."""
    if not visit.has(PINNED):
        return None
    params = dict(parse_qsl(visit.read(PINNED), keep_blank_values=True))
    try:
        if not params.keys() & {"prompt", "messages"}:
            raise InputError("It has no prompt.")
        if params.get("ids", "").count(".") >= max(MAX_TOKENS, visit.outline.window):
            raise InputError("It holds more generated tokens than a run may.")
        link = read_link(params, visit.run.model)
        if link.problems:
            raise InputError(link.problems[0])
    except InputError as error:
        visit.refuse(PINNED.name, f"The pinned run cannot be read, so it was dropped. {error}")
        return None
    pictures = (replace(each, data=visit.uploads.get(each.name)) for each in link.run.pictures)
    return replace(link.run, pictures=tuple(pictures))
