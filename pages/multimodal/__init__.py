"""Pictures and sound as tokens. Each half opens on a recording, and runs on request."""

from pages.multimodal import looking, price, sound, speaking, way_in
from pages.multimodal.options import OPTIONS
from pages.multimodal.sight import apply_choices
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, Slide, View, Visit, show_view
from viz.markup import go as go


def show(visit: Visit) -> Slide:
    apply_choices(visit)
    sound.SOUND.take(visit)
    return show_view(visit)


PAGE = Page(
    "multimodal",
    "Multimodal",
    "How can a model see or speak?",
    show,
    [
        Fold("ids", "The sound's ids, as a table", sound.id_table),
        code_fold(
            "session.vision:encode",
            "model.transformer:Transformer.embed",
            "analyses.sound_tokens:quantize",
        ),
    ],
    options=OPTIONS,
    views=[
        View("picture", "A picture", way_in.show),
        View("look", "Where it looks", looking.attention),
        View("cover", "Cover a part", looking.cover),
        View("cost", "Its cost", price.show),
        View("sound", "A sound", sound.grid_of_ids),
        View("frame", "One frame", sound.one_frame),
        View("speak", "Speaking", speaking.show),
    ],
)
