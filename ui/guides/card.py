"""The card beside a page's picture. Its text is data, and its numbers are the page's own facts."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import parse_qsl

from ui.components import widgets as w
from ui.components.placeholders import part
from ui.state.demonstration import END, demo
from ui.state.options import Integer
from ui.state.page_visit import Facts, Page, Slide, Visit
from ui.state.presets import short_name
from ui.state.texts.guides import Card, Guides
from ui.state.texts.lesson import SIZES
from viz.markup import Child, Go, Node, el, go

_MARKUP = re.compile(r"\{(\w+)\}|\[([^\[\]]+)\](?:\(([^()]+)\))?|\*\*(.+?)\*\*|`(.+?)`")
_FACT = re.compile(r"\{(\w+)\}")
_ON_EVERY_PAGE = ("picture", "finding", "prompt", "next-token", "pickers")
CARD = Integer("card", "The card", 0, 0, 999)


class _MissingFactError(Exception):
    """The view on screen does not have a number that the card speaks of."""


def common_facts(visit: Visit) -> Facts:
    """What every guide may use, besides the facts of its page."""
    info = visit.info
    return {
        **{name: f"{getattr(info, name):,}" for name in SIZES},
        "model": short_name(info.name),
        "token": w.named(visit.token),
        "position": str(visit.position),
        "layer": str(visit.layer),
        "head": str(visit.head),
        "n_tokens": f"{len(visit.tokens):,}",
        "rope": info.rope,
        "gated": info.gated,
        "linear": visit.is_linear,
        "shares_kv": info.n_kv_heads < info.n_heads,
        "has_experts": bool(info.routed_layers),
        "has_template": visit.outline.has_template,
    }


def guide_card(visit: Visit, guides: Guides, page: Page, slide: Slide) -> Node | None:
    facts = {**common_facts(visit), **slide.facts}
    cards = [card for card in guides.cards.get(page.path, ()) if _holds(card.when, facts)]
    if not cards:
        return None
    at = _card_for_view(visit, cards, slide, facts)
    card, labels = cards[at], guides.labels

    def body(_: Visit) -> Node:
        try:
            texts = [el("p", rich_text(text, facts)) for text in card.paragraphs]
            title = el("h2", rich_text(card.title, facts))
            return el("div.words", title, texts, _task(visit, card, facts))
        except _MissingFactError:
            back_to_view = w.pill(labels["show"], _to_card(cards, at, facts))
            return el("div.words", el("p.elsewhere", labels["elsewhere"]), back_to_view)

    def way_to(indices: range) -> Go | None:
        """To the first of these cards that can be shown, here or in another view."""
        for index in indices:
            way = _to_card(cards, index, facts)
            stays = visit.shows(way | go(card=visit.options.get("card")))
            if _has_facts(cards[index], facts) or not stays:
                return way
        return None

    earlier, later = way_to(range(at - 1, -1, -1)), way_to(range(at + 1, len(cards)))
    back = el("button.pill", labels["back"], go=earlier)
    onward = el("button.pill.onward", labels["finish"], data_do="onward")
    if later:
        onward = el("button.pill.onward", labels["next"], go=later)
    way_in = slide.way_in if not earlier else None
    if way_in and later:
        onward = el("button.pill", labels["look around"], go=later)
    counter = labels["counter"].replace("{card}", str(at + 1)).replace("{cards}", str(len(cards)))
    close = el("button", "×", data_do="guides", aria_label=labels["close"], title=labels["close"])
    return el(
        "section.guide-card",
        el("div.counter", el("span", counter), close),
        el("div.scrolling", part(visit, body), tabindex=0, role="group", aria_live="polite"),
        way_in,
        el(
            "div.steps",
            _with_keys(back, "PageUp") if earlier else el("span"),
            _with_keys(onward, "PageDown"),
        ),
        w.spotlight(card.target, ".tokenwalk:not(.no-guides)"),
        aria_label=labels["name"],
        data_target=card.target,
    )


def _card_for_view(visit: Visit, cards: Sequence[Card], slide: Slide, facts: Facts) -> int:
    """The card that the link names if it describes the open view, and else the first that does."""
    # Another model may have fewer cards, which is no reason for a message.
    named = min(visit.read(CARD), len(cards) - 1)
    nodes = list(el("div", slide.picture, slide.finding, slide.tries).descendants())
    parts = {name for node in nodes for name in node.attributes.get("data-part", "").split()}
    is_live = any("live" in node.attributes for node in nodes)  # the browser names its parts
    open_view = visit.view.name or visit.options.get("view", "")

    def misfit(index: int) -> tuple[bool, ...]:
        card = cards[index]
        view = dict(parse_qsl(card.view)).get("view")
        is_for_view = open_view in (view, dict(parse_qsl(card.action)).get("view"))
        return (
            not _has_facts(card, facts),
            bool(view and open_view) and not is_for_view,
            not (is_live or card.target in parts or card.target in _ON_EVERY_PAGE),
            index != named,
            not is_for_view,
        )

    return min(range(len(cards)), key=misfit)


def _has_facts(card: Card, facts: Facts) -> bool:
    needed = _FACT.findall(" ".join((card.title, *card.paragraphs, card.action)))
    return all(facts.get(name) is not None for name in needed)


def rich_text(text: str, facts: Facts) -> Iterator[Child]:
    """`{fact}`, `[term]`, `[words](term)`, `**bold**` and `` `code` `` are the only markup."""
    start = 0
    for found in _MARKUP.finditer(text):
        yield text[start : found.start()]
        fact, words, term, bold, code = found.groups()
        if fact:
            value = _fact(fact, facts)
            yield value if isinstance(value, Node) else str(value)
        elif words:
            yield w.term(words, term)
        else:
            yield el("b", rich_text(bold, facts)) if bold else el("code", code)
        start = found.end()
    yield text[start:]


def _task(visit: Visit, card: Card, facts: Facts) -> Child:
    action = _action(card.action, facts) if card.action else None
    is_done = _holds(card.done, facts) if card.done else bool(action and visit.shows(action))
    if is_done and card.then:
        return el("p.then", rich_text(card.then, facts))
    if action is None:
        return None
    return el("button.pill.task", rich_text(card.task, facts), go=demo(action))


def _action(text: str, facts: Facts) -> Go:
    """A parameter without a value is taken out of the link."""
    if (whole := _FACT.fullmatch(text)) and isinstance(action := _fact(whole[1], facts), Go):
        return action
    pairs = parse_qsl(text, keep_blank_values=True)
    return Go({k: _FACT.sub(lambda x: str(_fact(x[1], facts)), v) or None for k, v in pairs})


def _to_card(cards: Sequence[Card], index: int, facts: Facts) -> Go:
    """A card ends a demonstration and undoes the views of the others, from either side."""
    views = (name for card in cards for name, _ in parse_qsl(card.view, keep_blank_values=True))
    try:
        own = _action(cards[index].view, facts)
    except _MissingFactError:
        own = go()
    return Go(dict.fromkeys(views)) | own | go(card=index or None) | END


def _fact(name: str, facts: Facts) -> object:
    """A fact that takes work is a function, which only the card that needs it calls."""
    value = facts.get(name)
    if (value := value() if callable(value) else value) is None:
        raise _MissingFactError(name)
    return value


def _holds(condition: str, facts: Facts) -> bool:
    def is_true(name: str) -> bool:
        try:
            return bool(_fact(name, facts))
        except _MissingFactError:
            return False

    clauses = (clause.split() for clause in condition.split(",") if clause.strip())
    return all(is_true(words[-1]) != (words[0] == "not") for words in clauses)


def _with_keys(button: Node, keys: str) -> Node:
    return Node(button.tag, button.attributes | {"data-keys": keys}, button.children)
