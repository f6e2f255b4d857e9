"""How an uploaded picture gets into a run: from a file, from a link's name, or from a saved run."""

import base64
from dataclasses import replace

from inference import InputError, Run
from inference.pictures.tiles import read_picture, read_tile
from inference.run.pictures import MAX_PICTURES, Picture
from ui.state.common_options import MISSING_PICTURE, TOKEN
from ui.state.options import File
from ui.state.page_visit import Visit
from ui.state.uploads import uploaded_bytes


def take_picture(visit: Visit, option: File) -> Picture | None:
    """The file that was just chosen. One that cannot be used leaves the run as it is."""
    if (text := visit.take(option)) is None:
        return None
    try:
        picture = read_picture(uploaded_bytes(text))
    except InputError as error:
        visit.notices.append(str(error))
        return None
    visit.uploads.put(picture.name, picture.data)
    return picture


def attach_pictures(visit: Visit) -> None:
    """Give the pictures that the link names their pixels, if this visitor has opened them."""
    run, offered = visit.run, take_picture(visit, MISSING_PICTURE)
    pictures = [replace(each, data=visit.uploads.get(each.name)) for each in run.pictures]
    missing = [at for at, each in enumerate(pictures) if each.is_missing]
    if offered and missing and all(each.name != offered.name for each in pictures):
        pictures[missing[0]] = offered
        visit.notices.append(
            "This is not the picture that the link was made with, so it takes that one's place."
            + " The tokens generated for the other picture were dropped." * bool(run.draws)
        )
        run = run.rewound(0)
        visit.drop(TOKEN)
    visit.run = replace(run, pictures=tuple(pictures))
    for picture in pictures:  # before the engine is asked, which might start a download for it
        picture.check_present()


def saved_pictures(run: Run) -> list[str]:
    """Base85, with which even a tile of noise fits a file of 1 MB."""
    tiles = dict.fromkeys(each.data for each in run.pictures if each.data)
    return [base64.b85encode(data).decode() for data in tiles]


def open_saved_pictures(visit: Visit, saved: object) -> None:
    damaged = InputError("The run file is damaged: its pictures cannot be read.")
    if not isinstance(saved, list) or len(saved) > MAX_PICTURES:
        raise damaged
    try:
        pictures = [read_tile(base64.b85decode(text)) for text in saved]
    except (ValueError, TypeError):
        raise damaged from None
    for picture in pictures:
        visit.uploads.put(picture.name, picture.data)
