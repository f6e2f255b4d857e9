"""The generation loop."""

from inference.analyses.generation import sampled_by_other_model
from inference.analyses.logits import likeliest
from inference.analyses.repetition import find_repeat
from inference.base.arrays import window
from inference.text.token import streamed
from pages.generate import branches, folds, stopping
from pages.generate.options import OPTIONS
from pages.generate.passes import Loop, loop_of, pass_rows
from ui.components import widgets as w
from ui.components.code_listing import code_fold
from ui.components.endings import because, going_on
from ui.state import actions
from ui.state.common_options import UNTIL
from ui.state.page_visit import Facts, Fold, Page, Slide, Visit
from viz.charts import candidate_bars
from viz.markup import Node, el, go
from viz.numbers import percent, plural

RUN_LENGTH = 24
SHOWN = 96  # passes


def show(visit: Visit) -> Slide:
    stopping.apply_trigger(visit)
    branches.apply_choice(visit)
    loop = loop_of(visit)
    count = len(loop.run.draws)
    steps = window(min(loop.step, count - 1), count, SHOWN)
    runner_up = branches.runner_up(visit, loop)
    left = w.stack(_controls(visit), pass_rows(visit, loop, steps), _text(visit, loop))
    return Slide(
        "The model gives only one token at a time. To write an answer, we add that token to the"
        " text and run the model again.",
        el(
            "div.stack.loop",
            w.columns("11fr 5fr", left, _choice(visit, loop)),
            stopping.rules(visit),
        ),
        _finding(visit, loop),
        [
            w.unfold(runner_up[0], "branches", runner_up[1]),
            w.unfold("Compare four seeds", "seeds"),
            w.unfold("Write your own stop rules", "stopping"),
            w.unfold("Show the loop's code", "code"),
        ],
        {**_facts(visit, loop), **branches.facts(visit), "force_another": runner_up[1]},
    )


def _controls(visit: Visit) -> Node:
    run, known, made = visit.run, visit.outline, len(visit.run.draws)
    length = RUN_LENGTH if run.max_new_tokens is None else run.max_new_tokens - made
    onward = going_on(run, known, length if length > 0 else RUN_LENGTH)
    first = "▶ Continue" if known.stop_reason else "▶ Run", onward
    buttons = [
        ("■ Stop", go(until=None)) if visit.has(UNTIL) else first,
        ("One step", None if known.stop_reason else actions.generate(run, 1)),
        ("Step back", actions.rewind(run, made - 1) if made else None),
        ("Start again", actions.rewind(run, 0) | go(other=None) if made else None),
    ]
    return w.row(el("button.pill", text, go=to, disabled=to is None) for text, to in buttons)


def _text(visit: Visit, loop: Loop) -> Node | None:
    """The output as a user sees it. A character waits until its last byte has been drawn."""
    if len(loop.run.draws) > len(visit.run.draws):
        note = "Grey rows are a preview. They are not in your run yet."
        return w.example_note(note, actions.use_draws(loop.run.draws), "Keep them")
    known = visit.outline
    tokens = known.tokens[known.n_prompt :]
    text = known.output if known.stop_reason else streamed(tokens)
    is_cut = known.stop_reason == "stop_string"
    cut = el("span.note", " (it ends before the stop string)") if is_cut else None
    answer = w.scrolling(el("p", el("bdi", text), cut), name="The answer")
    return el("div.output", w.strong("The answer: ", "generated"), answer) if tokens else None


def _choice(visit: Visit, loop: Loop) -> Node:
    before, drawn = visit.outline.n_prompt - 1 + loop.step, loop.draw
    token = drawn.token if drawn else None
    options = visit.ask(likeliest, before, 5, token)
    figure = candidate_bars(options, token)
    figure.layout.xaxis.range = [0, 1.9 * options[0].probability]  # room for each bar's number
    how = ""
    if drawn and drawn.random is None:
        how = "This token was forced. "
    elif loop.step < len(visit.run.draws) and _is_outdated(visit, loop.step):
        how = "This token was sampled before the model was changed. "
    elif drawn and drawn.sampling.temperature == 0:
        how = "This pick was greedy. "
    elif drawn:
        how = f"The random number was {drawn.random:.3f}. "
    settings = actions.use_settings(drawn.sampling) if drawn else go()
    panel = w.panel(
        f"What comes out of pass {loop.step + 1:,}",
        w.note(how, "Click a bar to force that token." if drawn else "Click a bar to force it."),
        w.chart(
            figure,
            "The alternatives; click one to force it",
            "instead",
            also=go(at_step=loop.step),
        ),
        w.row(
            w.pill("Sampler", settings | go("sampler", token=before)),
            w.pill("Logits", go("logits", token=before, target=token)),
            w.pill("Attention", go("attention", token=before)),
        ),
    )
    return w.target("choice", panel)


def _is_outdated(visit: Visit, step: int) -> bool:
    is_streaming = "until" in visit.options
    return not is_streaming and bool(visit.ask(sampled_by_other_model, range(step, step + 1)))


def _finding(visit: Visit, loop: Loop) -> Node:
    run, known, count = visit.run, visit.outline, len(loop.run.draws)
    if repeat := find_repeat([token.id for token in known.tokens], known.n_prompt):
        return w.say(
            w.strong("The text repeats itself", "generated"),
            f": the same {plural(repeat.period, 'token')}, {repeat.n_rounds:,} times. ",
            f"It ended because {because(run, known)}. " if known.stop_reason else None,
            w.pill("Why does it repeat?", go("why", view="repeat")),
        )
    if known.stop_reason:
        return w.say(
            f"The loop ended after {plural(len(run.draws), 'token')}, because ",
            w.strong(because(run, known), "generated"),
            ".",
        )
    longest = known.n_prompt + count - 1
    if count < 2:
        prompt = plural(known.n_prompt, "token")
        return w.say(f"The first pass reads the prompt of {prompt}, and gives one new token.")
    return w.say(
        w.strong(f"{count:,} passes"),
        " make ",
        w.strong(plural(count, "token"), "generated"),
        f", while the input grows from {known.n_prompt:,} to {longest:,} tokens.",
        " Nothing has ended the loop yet." * (count == len(run.draws)),
    )


def _facts(visit: Visit, loop: Loop) -> Facts:
    run, known = visit.run, visit.outline
    generated = loop.tokens[known.n_prompt :]

    def first_probability() -> str | None:
        if not generated:
            return None
        return percent(visit.ask(likeliest, known.n_prompt - 1, 1, generated[0].id)[0].probability)

    return {
        "prompt_tokens": plural(known.n_prompt, "token"),
        "first": w.named(generated[0], "generated") if generated else None,
        "first_probability": first_probability,
        "one_step": actions.generate(run, 1),
        "has_output": bool(run.draws),
        "output_tokens": plural(len(run.draws), "token"),
        "all_tokens": plural(len(known.tokens), "token"),
        "has_stopped": bool(known.stop_reason),
        "because": because(run, known) if known.stop_reason else None,
    }


PAGE = Page(
    "generate",
    "Generate",
    "How does one token become a whole answer?",
    show,
    [
        Fold("branches", "Two branches side by side", branches.side_by_side),
        Fold("seeds", "The same prompt with four seeds", branches.several_seeds),
        Fold("stopping", "The four reasons to stop", stopping.fold),
        Fold("numbers", "Every token with its settings", folds.every_draw),
        code_fold(
            "decoding.generation:generate",
            "decoding.decoder:Decoder.prefill",
            "decoding.decoder:Decoder.decode",
            "decoding.generation:stop_reason",
        ),
    ],
    options=OPTIONS,
)
