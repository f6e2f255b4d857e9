"""Why the model said what it did: from a symptom to the words, the parts and the training."""

from pages.why import answers, compare, layers, repeats, training, words
from pages.why.options import OPTIONS
from ui.components.code_listing import code_fold
from ui.state.page_visit import Fold, Page, View, show_view

PAGE = Page(
    "why",
    "Why",
    "Why did it say that?",
    show_view,
    [
        Fold("parts", "The parts add up to the difference of the logits", layers.sum_of_parts),
        Fold("gradient", "One step of gradient descent, by hand", training.by_hand),
        Fold("training", "What real training and fine-tuning do", training.real_training),
        code_fold("analyses.training:errors", "analyses.training:descend"),
    ],
    views=[
        View("answers", "Two answers", answers.show),
        View("words", "Which words?", words.show, is_slow=True),
        View("layers", "Which layers?", layers.show),
        View("compare", "Two runs", compare.show, is_slow=True),
        View("repeat", "Repeats", repeats.show, is_slow=True),
        View("train", "Training", training.show),
    ],
    options=OPTIONS,
)
