"""Every term with its definition, and a link to the view that shows it."""

import difflib
from collections.abc import Iterable
from urllib.parse import parse_qsl

from ui.components import controls
from ui.components import widgets as w
from ui.state import actions
from ui.state.demonstration import demo
from ui.state.options import Text
from ui.state.page_visit import Page, Slide, Visit
from ui.state.texts.guides import Term
from viz.markup import Go, Node, el, go
from viz.numbers import plural

SUGGESTED = ("attention", "cache", "probability", "memory")
FIND = Text("find", "Search the terms and their definitions", lasting=True)
OPTIONS = (FIND,)


def show(visit: Visit) -> Slide:
    forms = visit.guides.terms if visit.guides else {}
    terms = sorted(set(forms.values()), key=lambda term: term.name.casefold())
    sought = visit.read(FIND).strip()
    found = search(terms, sought)
    similar = []
    if not found:
        close = difflib.get_close_matches(sought.lower()[:100], list(forms), 4, 0.6)
        similar = list(dict.fromkeys(forms[form] for form in close))
    field = controls.field(FIND, sought, "a word, then Enter")
    entries = el("dl.entries", map(_entry, found or similar))
    return Slide(
        "Each term has a definition of one sentence, and a link to the view that shows it.",
        el(
            "div.stack.glossary",
            w.target("search", w.row(field, w.pill("Show all", go(find=None)) if sought else None)),
            w.target("entries", w.scrolling(entries, name="Terms")),
        ),
        _finding(sought, len(found), len(terms), bool(similar)),
        [w.pill(f"Search for “{word}”", go(find=word)) for word in SUGGESTED],
        facts={"n_terms": str(len(terms)), "n_found": plural(len(found), "term")},
    )


def search(terms: Iterable[Term], sought: str) -> list[Term]:
    """Those that hold every word: first by their exact name, then by name, then by definition."""
    words = sought.casefold().split()

    def rank(term: Term) -> int:
        forms = [form.casefold() for form in term.forms]
        names = " ".join(forms)
        tests = (
            " ".join(words) in forms,
            all(word in names for word in words),
            all(word in f"{names} {term.definition.casefold()}" for word in words),
        )
        return tests.index(True) if any(tests) else -1

    return sorted((term for term in terms if rank(term) >= 0), key=rank)


def _entry(term: Term) -> Node:
    path, _, query = term.see.removeprefix("/").partition("?")
    view = Go(dict(parse_qsl(query, keep_blank_values=True)), path, fresh=True)
    if "prompt" in view.params:
        view = actions.use_prompt(view.params["prompt"] or "") | view
    if actions.changes_run(view):
        view = demo(view)
    # Plurals and other endings help the search, but tell the reader nothing.
    others = [form for form in term.forms[1:] if not _shares_stem(form, term)]
    link = el("a", "See it ›", href=f".{term.see}", go=view, aria_label=f"See it: {term.name}")
    return el(
        "div",
        el("dt", el("b", term.name), el("small", ", ".join(others)) if others else None),
        el("dd", term.definition),
        el("dd.see", link),
    )


def _shares_stem(form: str, term: Term) -> bool:
    earlier = term.forms[: term.forms.index(form)]
    return any(form.lower().startswith(x.lower()[: max(3, len(x) - 1)]) for x in earlier)


def _finding(sought: str, found: int, total: int, has_similar: bool) -> Node:
    if not sought:
        return w.say(
            f"The glossary has {total} terms. On every page, a term with a dotted line shows its"
            " definition when you point at it."
        )
    quoted = el("bdi.named", f"“{sought[:40]}{'…' * (len(sought) > 40)}”")
    if found:
        return w.say(
            f"{found} of the {total} terms {'has' if found == 1 else 'have'} ",
            quoted,
            " in the name or in the definition.",
        )
    advice = "These terms are spelled alike." if has_similar else "Try a shorter word."
    return w.say("No term has ", quoted, f" in its name or its definition. {advice}")


PAGE = Page(
    "glossary",
    "Glossary",
    "What does this word mean?",
    show,
    options=OPTIONS,
    uses_run=False,
)
