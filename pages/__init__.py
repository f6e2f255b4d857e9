"""One module a page: it asks the engine, calls viz, lays out and explains."""

from pages import (
    architecture,
    attention,
    beyond,
    cache,
    chat,
    cost,
    embeddings,
    experiments,
    experts,
    ffn,
    generate,
    lessons,
    logits,
    overview,
    residual,
    rope,
    sampler,
    timing,
    tokens,
)
from ui.visit import Menu

_JOURNEY = (tokens, embeddings, rope, attention, ffn, residual, logits, sampler)
MENU: Menu = {
    "Start": (overview.PAGE,),
    "One token's journey": tuple(module.PAGE for module in _JOURNEY),
    "The loop": (generate.PAGE, chat.PAGE, cache.PAGE, timing.PAGE),
    "Models": (architecture.PAGE, experts.PAGE, cost.PAGE, beyond.PAGE),
    "Class": (experiments.PAGE, lessons.PAGE),
}
PAGES = {page.path: page for pages in MENU.values() for page in pages}
