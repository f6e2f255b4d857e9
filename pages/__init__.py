"""One module a page: it asks the engine, calls viz, lays out and explains."""

from importlib import import_module

from ui.state.page_visit import Menu

_MODULES = {
    "One token": "overview tokens embeddings qkv rope attention ffn residual logits sampler",
    "The loop": "generate chat cache",
    "Making it fast": "timing kernels quantization speculation serving cost optimize",
    "Investigate": "why experiments",
    "Models": "architecture experts multimodal beyond",
    "Learn": "lessons build glossary",
}
MENU: Menu = {
    section: tuple(import_module(f"{__name__}.{name}").PAGE for name in names.split())
    for section, names in _MODULES.items()
}
PAGES = {page.path: page for pages in MENU.values() for page in pages}
