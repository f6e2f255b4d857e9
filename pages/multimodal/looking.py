"""Which part of the picture an answer depends on: by its attention, and by covering that part."""

from inference import InputError
from inference.analyses import pictures
from inference.analyses.recorded_sight import COVERS
from inference.base.arrays import Array
from inference.run import VISION_MODEL
from inference.run.pictures import REGIONS, format_regions, parse_regions
from pages.multimodal.options import COVER, HEADS, WORD
from pages.multimodal.sight import Sight, shown, sight_of
from ui.components import controls
from ui.components import widgets as w
from ui.components.placeholders import part
from ui.state import actions
from ui.state.common_options import EXAMPLE_LAYER, LAYER
from ui.state.page_visit import Slide, Visit
from ui.state.presets import FIRST_LOOK
from viz.markup import Go, Node, el, go

MEAN, NOTHING = "mean", "none"
QUARTERS = ("top left", "top right", "bottom left", "bottom right")


def attention(visit: Visit) -> Slide:
    sight = sight_of(visit)
    found, weights, where, pickers = _gaze(sight)
    shares = weights.sum(axis=1)  # [word]
    chosen = visit.read(WORD.below(len(shares), int(shares.argmax())))
    across = round(weights.shape[1] ** 0.5)
    grid, half = weights[chosen].reshape(across, across), (across + 1) // 2
    halves = (slice(half), slice(half, None))
    quarters = [float(grid[rows, columns].sum()) for rows in halves for columns in halves]
    words = [
        w.chip(
            token,
            "attention",
            "shaded",
            to=go(word=at),
            style=f"--share:{shares[at] / max(shares.max(), 1e-9):.2f}",
            title=f"{shares[at]:.0%} of its attention goes to the picture",
            aria_pressed=str(at == chosen).lower(),
        )
        for at, token in enumerate(found.words)
    ]
    origin = "generated so far" if sight.visit.run.draws and not sight.recording else "top tokens"
    side = w.stack(
        w.heading("The answer", f"{origin}; click one"),
        w.scrolling(el("div.chips", words), name="The answer's tokens"),
        w.note("A token is darker if more of its attention went to the picture."),
        w.sums(
            *((f"To the {name}", f"{x:.1%}") for name, x in zip(QUARTERS, quarters, strict=True)),
            ("To the whole picture", f"{shares[chosen]:.1%}"),
            colour="attention",
        ),
        el("div.origin", pickers),
    )
    word, quarter = (
        w.named(found.words[chosen], "generated"),
        QUARTERS[quarters.index(max(quarters))],
    )
    other = _other_word(weights, chosen)
    facts = {
        "word": word,
        "share": f"{shares[chosen]:.0%}",
        "quarter": quarter,
        "other_word": go(word=other),
        "has_chosen": visit.has(WORD),
    }
    overlay = w.target("overlay", _overlay(sight, grid))
    return Slide(
        "Attention treats a square of the picture like any other token. Here a square is bright if"
        " it got much attention, and its number is a percentage.",
        sight.framed(el("div.beside", overlay, side)),
        w.say(
            "To write ",
            word,
            f", {where} gives ",
            w.strong(str(facts["share"]), "attention"),
            f" of its attention to the picture. The {quarter} quarter gets the most.",
        ),
        [],
        facts,
    )


def _gaze(sight: Sight) -> tuple[pictures.Gaze, Array, str, list[Node]]:
    """A recording has a layer of its own, so that the visitor's stays as it is."""
    visit = sight.visit
    if sight.recording:
        count, option = len(sight.recording.weights), EXAMPLE_LAYER
        layer = visit.read(option.below(count, FIRST_LOOK[VISION_MODEL][0]))
        found = sight.recording.gaze(layer)
    else:
        count, option, layer = visit.info.n_layers, LAYER, visit.layer
        found = visit.ask(pictures.gaze, sight.which, layer)
    pickers = [controls.select(option.as_choice(range(count)), str(layer))]
    heads = HEADS.among([MEAN, *range(len(found.weights))])
    head = MEAN if sight.recording else visit.read(heads)
    if not sight.recording:
        pickers.append(controls.select(heads, head))
    if head == MEAN:
        pickers += [w.note("Its heads are averaged.")]
        return found, found.weights.mean(axis=0), f"layer {layer}", pickers
    return found, found.weights[int(head)], f"head {head} of layer {layer}", pickers


def _other_word(weights: Array, chosen: int) -> int:
    """The word that looks most at what the chosen one does not."""
    return int((weights - weights[chosen]).clip(min=0).sum(axis=1).argmax())


def _overlay(sight: Sight, grid: Array) -> Node:
    brightness = (grid / max(grid.max(), 1e-9)) ** 0.5
    cells = [
        el(
            "span",
            el("b", f"{100 * weight:.0f}") if weight >= 0.01 else None,
            style=f"--dark:{0.8 * (1 - bright):.2f}",
            title=f"{weight:.2%}",
        )
        for weight, bright in zip(grid.ravel().tolist(), brightness.ravel().tolist(), strict=True)
    ]
    squares = el("div.squares.dimmed", cells, style=f"--across:{len(grid)}")
    return el("div.tile", shown(sight.picture, "The picture, lit by attention"), squares)


def cover(visit: Visit) -> Slide:
    sight = sight_of(visit)
    regions = _regions(sight)
    runs = [pictures.covering(sight.run, sight.which, each) for each in ((), regions)]
    answers: list[str] = []

    def reply(at: int) -> Node:
        if sight.recording:
            text = sight.recording.answers[list(COVERS.values()).index(((), regions)[at])]
        else:
            text = visit.ask_about(runs[at], pictures.answer)
        answers.append(text)
        return el("p.reply", f"“{text}”", dir="auto")

    whole, covered = part(visit, lambda _: reply(0)), part(visit, lambda _: reply(1))
    presets = [w.pill(name, _covering(each), each == regions) for name, each in COVERS.items()]
    keep = w.pill("Use it on every page", actions.use_run(runs[1]) | _covering(regions))
    hint = "Run the model to cover any other part." if sight.recording else "Or click the picture."
    side = w.stack(
        w.row(el("b", "Cover"), presets),
        w.row(w.note(hint), None if sight.recording else keep),
        w.panel("With the whole picture", whole),
        w.panel("With the cover", covered, aside="run again, taking the top tokens"),
    )
    picture = shown(runs[1].pictures[sight.which], "The picture with its cover")
    tile = el("div.tile", picture, None if sight.recording else _switches(regions))
    finding, facts = w.say("The answer for the covered picture is not ready."), {}
    if len(answers) == 2:
        verdict = "stays the same" if answers[0] == answers[1] else "changes"
        share = f"{len(regions) / REGIONS**2:.0%}"
        finding = w.say(f"With {share} of the picture covered, the answer ", w.strong(verdict), ".")
        facts = {"verdict": verdict, "covered": share}
    return Slide(
        "Attention shows where the model looks, but not what it needs. To test that, paint a part"
        " of the picture grey and ask the same question again.",
        sight.framed(el("div.beside", w.target("cover", tile), side)),
        finding,
        [],
        facts,
    )


def _regions(sight: Sight) -> tuple[int, ...]:
    visit, default = sight.visit, sight.picture.covered or COVERS["Top left"]
    if not (text := visit.read(COVER)):
        return default
    try:
        regions = () if text == NOTHING else parse_regions(text)
        if sight.recording and regions not in COVERS.values():
            raise InputError("That cover was not recorded. Run the model to try it.")
    except InputError as error:
        visit.refuse(COVER.name, str(error))
        return default
    return regions


def _covering(regions: tuple[int, ...]) -> Go:
    return go(cover=format_regions(regions) or NOTHING)


def _switches(regions: tuple[int, ...]) -> Node:
    buttons = [
        el(
            "button",
            go=_covering(tuple({*regions} ^ {at})),
            aria_label=f"Cover row {at // REGIONS}, column {at % REGIONS}",
            aria_pressed=str(at in regions).lower(),
        )
        for at in range(REGIONS**2)
    ]
    return el("div.squares.switches", buttons, style=f"--across:{REGIONS}")
