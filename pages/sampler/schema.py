"""Structured output: a JSON schema masks the tokens that would break it."""

import json
from dataclasses import replace

import pandas as pd

from inference import InputError
from inference.analyses.generation import next_draws
from inference.analyses.sampling import constraints
from inference.decoding.schema import read_schema, without_extra_keys
from inference.text.token import joined
from pages.sampler.options import SCHEMA_FILE, WRITE_JSON
from ui.components import controls
from ui.components import widgets as w
from ui.components.endings import ending
from ui.components.placeholders import part
from ui.components.tables import table
from ui.state import actions
from ui.state.common_options import SCHEMA, UNTIL
from ui.state.page_visit import RedirectError, Visit
from viz.charts import Series, columns, token_axis
from viz.markup import Node, el, go
from viz.numbers import percent
from viz.theme import axis

EXAMPLE = json.dumps(
    {
        "type": "object",
        "properties": {
            "animal": {"enum": ["cat", "dog", "owl"]},
            "legs": {"type": "integer", "minimum": 0, "maximum": 8},
        },
        "required": ["animal", "legs"],
        "additionalProperties": False,
    }
)
LENGTH = 128  # tokens per click


def apply_requests(visit: Visit) -> None:
    if (text := visit.read_file(SCHEMA_FILE)) is not None:
        raise RedirectError(go(schema=text))
    if visit.read(WRITE_JSON):
        start = replace(visit.run.sampling, schema=visit.run.sampling.schema or EXAMPLE)
        try:  # a schema that is refused must not cost the present output
            visit.ask_about(replace(visit.run, draws=(), sampling=start), next_draws, 1)
        except InputError as error:
            visit.refuse(WRITE_JSON.name, str(error))
            return
        fresh = go(schema=start.schema, until=LENGTH, example=None, write_json=None)
        raise RedirectError(actions.rewind(visit.run, 0) | fresh)


def structured_output(visit: Visit) -> Node:
    schema = visit.run.sampling.schema
    verb = "Replace the output, using" if visit.run.draws else "Generate with"
    return w.stack(
        w.say(
            "A program that reads the model's answer needs it in an exact format, and asking the"
            " model for that can fail. A JSON schema describes the format. Before each draw, every"
            " token that would break it gets the logit −∞, so it cannot be picked. When the JSON is"
            " complete, only a stop token is left."
        ),
        controls.area(SCHEMA, schema, 3, EXAMPLE),
        _notes(schema),
        w.row(
            w.pill(f"▶ {verb} {'this schema' if schema else 'the example'}", go(write_json=1)),
            controls.upload(SCHEMA_FILE, "Open a schema file"),
            w.pill("Remove the schema", go(schema=None)) if schema else None,
        ),
        part(visit, _steps) if not visit.has(UNTIL) else w.formula(visit.outline.output),
    )


def _notes(schema: str) -> Node | None:
    try:
        notes, closed = read_schema(schema).notes, without_extra_keys(schema)
    except InputError:  # there is none, or the chart above already says what is wrong with it
        return None
    sentences = [el("p", text, role="status") for text in notes]
    button = w.pill("Forbid extra keys", go(schema=closed)) if closed else None
    return el("div.message.edited", sentences, button) if notes else None


def _status(visit: Visit, first_step: int) -> Node:
    """Output that stops early is not valid JSON, whatever the schema."""
    known = visit.outline
    try:
        json.loads(joined(known.tokens[known.n_prompt + first_step :]))
        is_cut_short = False
    except (ValueError, RecursionError):
        is_cut_short = known.stop_reason != "stop_token"
    warning = w.strong("This JSON is not complete.", "generated") if is_cut_short else None
    return w.row(warning, ending(visit.run, known, LENGTH))


def _steps(visit: Visit) -> Node:
    found = visit.ask(constraints)
    if not found:
        return w.note("No token has been drawn with a schema yet.")
    frame = pd.DataFrame(
        {
            "step": [c.step for c in found],
            "the model's top token": [c.wanted.token.label for c in found],
            "its probability": [c.wanted.probability for c in found],
            "is it allowed?": [c.wanted_allowed for c in found],
            "tokens allowed": [c.n_allowed for c in found],
            "the most likely of them": [
                "  ".join(x.token.label for x in c.best_allowed) for c in found
            ],
            "probability removed": [c.removed for c in found],
            "drawn": [c.drawn.token.label for c in found],
        }
    )
    notes = [f"top token {c.wanted.token.label}; {percent(c.removed)} removed" for c in found]
    before = [visit.outline.n_prompt - 1 + c.step for c in found]
    series = Series(
        "removed",
        range(len(found)),
        [c.removed for c in found],
        "generated",
        notes=notes,
        clicks=before,
    )
    x = token_axis(list(frame["drawn"]), range(len(found)))
    figure = columns([series], x, axis("probability removed", tickformat=".0%", range=[0, 1]))
    return w.stack(
        w.formula(visit.outline.output),
        _status(visit, found[0].step),
        w.chart(figure, "Probability that the schema removed at each step", "token", height=200),
        table(frame, "schema-steps", {"its probability": ".1%", "probability removed": ".1%"}),
    )
