"""Every printed line of arithmetic is calculated again from the numbers as they are printed."""

import math
import re
from itertools import pairwise

import pytest

from inference import InputError
from tests.support import BARKING, GPT2, SMOL, Screens, numbers
from viz.arithmetic import constant, printed, significant, total

NUMBER = r"\d[\d,]*\.?\d*(?:e[−+]\d+)?"
FUNCTIONS = {
    "exp": math.exp,
    "sqrt": math.sqrt,
    "tanh": math.tanh,
    "SiLU": lambda x: x / (1 + math.exp(-x)),
    "GELU": lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
}
VIEWS = [
    ("attention", {"open": "numbers.origins.together"}),
    ("attention", {"hide_sink": 1}),
    ("attention", {"step": "values"}),
    *(("attention", {"view": "tiles", "tile": tile}) for tile in (2, 3)),
    ("ffn", {"open": "numbers"}),
    ("residual", {"view": "sum", "open": "norm", "dimension": 7}),
    ("logits", {"open": "numbers"}),
    ("logits", {"target": 1234}),
]


def holds(line):
    """Whether a calculator gives the result, to within half a unit of its last digit."""
    left, result = line.split(" = ")
    program = re.sub(rf"e\^({NUMBER})", r"exp(\1)", left)
    for sign, python in {"e^": "exp", "√": "sqrt", "×": "*", "÷": "/", "−": "-", ",": ""}.items():
        program = program.replace(sign, python)
    mantissa, _, exponent = result.replace("−", "-").partition("e")
    unit = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
    return abs(eval(program, {"__builtins__": {}}, FUNCTIONS) - numbers(result)[0]) < 0.50001 * unit


def check(screen):
    """Returns how many lines there were."""
    assert screen.messages == []
    lines = [n.text for n in screen.nodes if n.tag == "dd" and " = " in n.text]
    assert [line for line in lines if not holds(line)] == []
    tables = (n.attributes["table"] for n in screen.nodes if "table" in n.attributes)
    for table in (x for x in tables if "running sum" in x["columns"]):
        running = "0"
        for _, a, b, product, after in table["texts"]:
            assert holds(f"{a} × {b} = {product}")
            assert holds(f"{running} + {product} = {after}")
            running = after
    return len(lines)


def test_the_checker_finds_a_wrong_last_digit():
    assert holds("e^2.2354 = 9.3502")
    assert not holds("e^2.2354 = 9.3503")
    assert not holds("e^(−20) = 2.062e−9")


def test_results_come_from_the_printed_operands():
    assert f"{math.exp(2.235412):.4f}" == "9.3503"
    assert printed(2.235412, 4).exp().rounded(4).line == "e^2.2354 = 9.3502"
    a, b = printed(-1.25, 2), printed(1234.5678, 1)
    assert ((a + b) * a - a / 8).rounded(2).line == (
        "(−1.25 + 1,234.6) × (−1.25) − (−1.25 ÷ 8) = −1,541.53"
    )
    assert (b - (a + a)).text == "1,234.6 − (−1.25 + (−1.25))"
    assert (a * 0.5).rounded(2).text == "−0.63"  # a calculator rounds a half away from zero
    assert printed(-20, 0).exp().significant(4).line == "e^(−20) = 2.061e−9"
    assert total(printed(0.004, 2) for _ in range(3)).rounded(2).text == "0.00"
    assert (significant(0.0123456, 3).text, constant(1 / 6).text) == ("0.0123", "0.1666667")
    with pytest.raises(InputError, match="computed nan"):
        printed(math.nan, 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", [SMOL, GPT2, "gemma3_text", "granitemoe", "qwen3_5_text", "olmo2"])
def test_every_worked_line_holds_on_a_calculator(bench, family, name):
    screens, model = Screens(bench), name if "/" in name else family(name)
    runs = [{"token": 6, "head": 5}, {"token": 7, "head": 2, "scale": "1.2*0.35,0.ffn*2"}]
    for run in runs:
        for path, view in VIEWS:
            assert check(screens(path, model=model, prompt=BARKING, layer=1, **run, **view)) > 0


def strays(screen):
    """Results that are more than rounding away from the model's own number, printed below them."""
    for sums in screen.all("sums"):
        for above, line in pairwise(sums.children):
            if line.children[0].text.startswith("Recorded"):
                ours, recorded = (numbers(x.children[1].text)[-1] for x in (above, line))
                if abs(ours - recorded) > 0.003 + 2e-4 * abs(recorded):
                    yield line.text, ours


@pytest.mark.slow
@pytest.mark.parametrize(("layer", "head"), [(4, 3), (0, 2)])
def test_worked_arithmetic_holds_on_a_long_text(screens, expected, open_run, layer, head):
    prompt = " ".join([BARKING] * 42)
    focus = {"prompt": prompt, "layer": layer, "head": head}
    for path, view in [*VIEWS, ("qkv", {"view": "number"}), ("residual", {"view": "norm"})]:
        screen = screens(path, **focus, **view)
        assert check(screen) > 0 or path == "qkv"
        assert list(strays(screen)) == []
    table = screens("attention", view="row", **focus).all("figures")[0]
    *_, others, sums = ([x.text for x in row.children] for row in table.children[1].children)
    assert holds(f"{others[3]} ÷ {sums[3]} = {others[4]}")
    assert float(others[4]) == pytest.approx(float(others[5]), abs=2e-4)
    assert float(sums[4]) == pytest.approx(1, abs=4e-4)
    theirs = expected(SMOL, open_run(SMOL, prompt).ids)
    weights = theirs.attentions[layer][0, head, -1]
    output = weights @ theirs.past_key_values.layers[layer].values[0, head // 3]
    mixed = screens("attention", step="values", **focus).sum("Output")[-1]
    for ours in (numbers(sums[7])[0], mixed):
        assert ours == pytest.approx(output[output.abs().argmax()].item(), abs=1e-3)
