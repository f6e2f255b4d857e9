"""The lessons that one visitor can open: the library's, and those from their own files."""

from inference import InputError
from inference.base.limits import MAX_TEXT_BYTES
from ui.state.page_visit import Visit
from ui.state.texts.lesson import Lesson
from ui.state.texts.library import KEPT, RELEASED, UPLOADED


def available_lessons(visit: Visit) -> dict[str, Lesson]:
    """Those on offer. An uploaded lesson travels in the link, so that it can be shared."""
    own: dict[str, Lesson] = {}
    if text := visit.options.get("lesson_text"):
        try:
            own[UPLOADED] = visit.library.parse(text)
        except InputError as error:
            visit.refuse("lesson_text", str(error))
    for name, kept in kept_files(visit).items():
        try:
            own |= {} if kept == text else {name: visit.library.parse(kept)}
        except InputError as error:  # kept by a release with other pages or probes
            visit.notices.append(f"A lesson file in this browser no longer opens. {error}")
            visit.browser.set(name, None)
    return visit.library.lessons | own


def known_lessons(visit: Visit) -> dict[str, Lesson]:
    """Those on offer, and every earlier form that answers may have been given under."""
    lessons = available_lessons(visit)
    earlier = {RELEASED + k: x.as_first_read for k, x in lessons.items() if x.as_first_read}
    return lessons | visit.library.released | earlier


def keep_file(visit: Visit, text: str) -> None:
    """In the browser, so that it outlasts the tab and the next file that is opened."""
    name = KEPT + visit.library.parse(text).fingerprint
    if sum(map(len, (kept_files(visit) | {name: text}).values())) > MAX_TEXT_BYTES:
        raise InputError("This browser keeps up to 1 MB of lesson files. Remove one first.")
    visit.browser.set(name, text)


def kept_files(visit: Visit) -> dict[str, str]:
    return {name: visit.browser.get(name) for name in stored_names(visit, KEPT)}


def stored_names(visit: Visit, start: str) -> list[str]:
    visit.browser.is_used = True  # an empty list, too, is only as good as the server's copy
    return [name for name in visit.browser.items if name.startswith(start)]
