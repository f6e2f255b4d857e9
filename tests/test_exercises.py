"""The exercises: our solution against the model, and what the check says about others' code."""

import doctest
import inspect
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import tokenwalk
from inference import InputError
from inference.exercises import solution
from inference.exercises.cases import LAYER, PROMPT, real_cases, small_cases
from inference.exercises.catalogue import FIRST_PART, NAMES, parse_points, starter, task
from inference.exercises.judge import Judge
from inference.exercises.mistakes import MISTAKES
from inference.exercises.submission import Submission
from tests.support import SMOL, close
from tokenwalk.api import Model

OURS = inspect.getsource(solution)
LOOPS = (Path(__file__).parent / "samples/engine-loops.py").read_text("utf-8")


@pytest.fixture(scope="module")
def arrays(bench):
    return tokenwalk.load_arrays()


@pytest.fixture(scope="module")
def real(arrays):
    return real_cases(arrays)


@pytest.fixture
def check(tmp_path, monkeypatch):
    """In this process and on the small cases, which is quick. test_check.py runs the command."""
    monkeypatch.setattr(sys, "stdout", sys.stdout)  # loading a file takes both over
    monkeypatch.setattr(sys, "stderr", sys.stderr)
    stand_ins = {name: small_cases(name)[-1] for name in NAMES}

    def run(source, names=NAMES):
        submission, results = Submission(str(tmp_path / "hand_in.py"), source), {}
        submission.load()
        judge = Judge(submission, stand_ins, lambda *_: None)
        with np.errstate(all="ignore"):
            for name in names:
                passed = [other for other in results if results[other].status == "passed"]
                results[name] = judge.check(name, passed)
        del sys.modules[submission.module.__name__]
        return results

    return run


def not_passed(results):
    return {name: result.message for name, result in results.items() if result.status != "passed"}


def edited(source, *pairs):
    for right, wrong in zip(pairs[::2], pairs[1::2], strict=True):
        assert right in source
        source = source.replace(right, wrong)
    return source


def line_of(source, text):
    return f"line {source[: source.index(text)].count(chr(10)) + 1} "


def test_the_real_cases_and_their_answers_are_the_models_own_tensors(bench, arrays, real):
    walk = Model(bench, SMOL).run(PROMPT)
    assert (arrays.encode(PROMPT), arrays.decode([*walk.ids, 2])) == (walk.ids, PROMPT)
    assert arrays.config["stop_ids"] == list(walk.core.info.stop_ids)

    def answer(name):
        return getattr(solution, name)(*real[name].arguments)

    def tensor(name):
        return walk[f"layers.{LAYER}.{name}"]

    close(answer("softmax"), tensor("attn_weights")[0], 1e-4)
    close(answer("rope"), tensor("q_rope"), 1e-4)
    close(answer("attention"), tensor("attn_weights") @ tensor("v").repeat(3, axis=0), 1e-4)
    close(answer("ffn"), tensor("ffn_out")[-3:], 1e-3)
    close(answer("block"), tensor("resid_post"), 1e-2)
    close(answer("cached_block")[0], tensor("resid_post")[-3:], 1e-3)
    close(answer("forward"), walk.logits, 1e-3)


def test_our_sampler_is_the_apps():
    from inference import Sampling
    from inference.decoding import sampler

    for case in small_cases("sample_probabilities"):
        logits, temperature, top_k, top_p = case.arguments
        order = sampler.rank(logits)
        settings = Sampling(temperature=temperature, top_k=top_k, top_p=top_p)
        wanted = sampler.stages(logits[order], settings)[-1].chances
        close(solution.sample_probabilities(*case.arguments)[order], wanted, 1e-6)


@pytest.mark.slow
def test_the_starters_worked_cases_hold_and_its_links_open(arrays, screens):
    from urllib.parse import parse_qsl

    for name in NAMES:
        told, names = task(name), vars(solution) | {"model": arrays}
        case = doctest.DocTestParser().get_doctest(told.worked_case, names, name, None, 0)
        assert case.examples
        assert doctest.DocTestRunner().run(case).failed == 0
        assert told.signature == f"{name}({', '.join(inspect.signature(names[name]).parameters)})"
    for view in {task(name).view for name in NAMES}:
        path, _, query = view.partition("?")
        assert path in screens.site.pages
        assert not query or dict(parse_qsl(query)) in screens.site.pages[path].view_links


@pytest.mark.parametrize("source", [OURS, LOOPS], ids=["ours", "loops"])
def test_a_right_solution_passes(check, source):
    assert not_passed(check(source)) == {}


def test_the_starter_is_not_started_and_can_leave_exercises_out(check):
    assert {result.status for result in check(starter()).values()} == {"not started"}
    assert re.findall(r"^def (\w+)", starter(["rope", "quantize"]), re.M) == ["rope", "quantize"]
    assert re.findall(r"^def (\w+)", starter(FIRST_PART), re.M) == [*FIRST_PART, "main"]


def test_exercises_can_be_done_in_any_order(check):
    """Here forward calls functions that are stubs, or are not in the file at all."""
    forward = inspect.getsource(solution.forward).replace("Dictionary", "dict")
    for rest in (starter(), ""):
        results = check(f"Array = None\n{rest.split('if __name__')[0]}\n{forward}")
        assert [name for name in NAMES if results[name].status != "not started"] == ["forward"]
        assert results["forward"].status == "passed"


def test_every_known_mistake_gets_its_own_diagnosis(check):
    assert len(MISTAKES) >= 25
    for mistake in MISTAKES:
        result = check(f"{OURS}\n{mistake.source()}", [mistake.exercise])[mistake.exercise]
        assert (result.status, result.message.splitlines()[0]) == ("failed", mistake.diagnosis)


@pytest.mark.large
def test_every_known_mistake_fails_one_exercise(check):
    for mistake in MISTAKES:
        assert list(not_passed(check(f"{OURS}\n{mistake.source()}"))) == [mistake.exercise]


@pytest.mark.parametrize(
    ("name", "words", "edits"),
    [
        ("softmax", "not subtracted", ("math.exp(score - top)", "numpy.exp(numpy.float32(score))")),
        ("softmax", "wrong axis", ("(_one_row, axis,", "(_one_row, 0,")),
        ("rope", "Neighbouring", ("j = i + width // 2", "j = 2 * i + 1", "t, i]", "t, 2 * i]")),
        ("rope", "restart at 0", ("1j * position", "1j * t")),
        ("cached_block", "restart at 0", (" + len(keys[0])", "")),
        ("attention", "wrong corner", ("seen = k.shape[1] - q.shape[1] + i", "seen = i")),
        ("attention", "tiled", ("head * len(k) // len(q)", "head % len(k)")),
        (
            "sample_probabilities",
            "one token short",
            (
                "            break\n    return out",
                "            out[token] = token == ranked[0]\n            break\n    return out",
            ),
        ),
        ("cached_block", "residual", ("middle = x + ", "middle = ")),
    ],
)
def test_a_mistake_in_another_style_is_named_and_fails_one_exercise(check, name, words, edits):
    if name == "sample_probabilities":
        edits = ("if out.sum() >= top_p:", "if top_p < 1 and out.sum() >= top_p:", *edits)
    failures = not_passed(check(edited(LOOPS, *edits), FIRST_PART))
    assert list(failures) == [name]
    assert words in failures[name].splitlines()[0]


def test_an_unknown_mistake_gets_the_input_the_place_and_both_numbers(check):
    source = edited(OURS, "return powers /", "return np.where(x == 3, 2, 1) * powers /")
    assert check(source, ["softmax"])["softmax"].message.splitlines() == [
        "The result is wrong for two rows.",
        "Input (two rows): x = [[1, 2], [0, 3]]",
        "First difference in the result, at [1, 1]: expected 0.952574, got 1.90515.",
    ]


INLINED = """
def cached_generate(ids, weights, config, count, choose):
    import inference.exercises.solution as elsewhere
    namespace = {}
    exec(__import__("inspect").getsource(elsewhere).replace("block", "b").replace("ffn(", "f(")
         .replace("attention(", "a("), namespace)
    return namespace["generate"](ids, weights, config, count, choose)
"""


@pytest.mark.parametrize(
    ("name", "added", "words"),
    [
        ("cached_generate", "def cached_generate(*a): return generate(*a)", "computed 162 tokens"),
        ("cached_generate", INLINED, "read the embeddings of earlier tokens"),
        ("tiled_attention", "def tiled_attention(q, k, v, _): return attention(q, k, v)", "grid"),
    ],
    ids=["no cache", "no cache and no calls", "no tiles"],
)
def test_a_right_result_from_too_much_work_fails(check, name, added, words):
    failures = not_passed(check(f"{OURS}\n{added}"))
    assert list(failures) == [name]
    assert words in failures[name]


@pytest.mark.parametrize(
    ("name", "edits", "words"),
    [
        ("softmax", ("    powers = np.exp(x - ", "    x -= 1\n    powers = np.exp(x - "), "x -= 1"),
        (
            "generate",
            ("new.append(choose(forward", "ids += []; ids.append(1); new.append(choose(forward"),
            "ids += []",
        ),
    ],
)
def test_a_changed_input_is_named_with_its_line(check, name, edits, words):
    source = edited(OURS, *edits)
    assert f"{line_of(source, words)}changes the input" in not_passed(check(source))[name]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("x.shap", "line 3 raises AttributeError"),
        ("__import__('sys').exit(3)", "line 3 raises SystemExit: 3"),
        ("return softmax(x)", "line 3 raises RecursionError"),
        ("pass", "returns None"),
        (
            "import numpy as n; x = n.asarray(x, float); x -= x.max(-1, keepdims=True);"
            " return n.exp(x) / n.exp(x).sum(-1, keepdims=True)",
            "line 3 changes the input x",
        ),
        ("return 'x'", "Expected an array of numbers"),
        ("return x[0]", "expected the shape [2, 2], got [2]"),
    ],
)
def test_other_faults_get_a_plain_message(check, body, words):
    assert words in not_passed(check(f"\ndef softmax(x):\n    {body}", ["softmax"]))["softmax"]


def test_a_print_is_mentioned_and_does_not_fail(check):
    source = edited(OURS, "    half =", "    print('shape', x.shape)\n    half =")
    result = check(source, ["rope"])["rope"]
    assert result.status == "passed"
    assert f"print in {line_of(source, 'print(')}" in result.message


def test_a_lecturer_chooses_exercises_and_points():
    assert parse_points("rope = 2.5, softmax") == {"softmax": 1, "rope": 2.5}
    for text, cause in {"rop": "no exercise", "rope,rope": "twice", "rope=-1": "0 or more"}.items():
        with pytest.raises(InputError, match=cause):
            parse_points(text)
