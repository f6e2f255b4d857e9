"""Whether a demonstration hides anything of the visitor's. If it does not, it ends at once."""

from ui.state.demonstration import own_params, without_own
from ui.state.link import RUN_KEYS, write_link
from ui.state.options import Text
from ui.state.page_visit import Page, Visit


def is_borrowed(visit: Visit, page: Page) -> bool:
    """The screen shows another run, or lacks a text that the visitor gave to this page."""
    if not (own := own_params(visit.options)):
        return False
    own_run = {name: value for name, value in own.items() if name in RUN_KEYS}
    texts = own.keys() & {option.name for option in page.options if isinstance(option, Text)}
    return (
        own_run != write_link(visit.run)
        or "until" in visit.options
        or any(visit.options.get(name) != own[name] for name in texts)
    )


def drop_idle_demo(visit: Visit, page: Page) -> None:
    """With nothing to give back, the changes that the visitor makes next are their own."""
    if not is_borrowed(visit, page):
        visit.options = without_own(visit.options)
