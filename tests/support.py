"""Tiny models, and pages opened without a server."""

import copy
import functools
import json
import pickle
import re

import numpy as np
import plotly.graph_objects as go
import torch
import transformers

from inference import DEFAULT_MODEL as SMOL
from pages import MENU, PAGES
from ui.launch import Launch
from ui.link import SHARED_KEYS
from ui.mount import encode
from ui.respond import Site
from viz.markup import Go

GPT2 = "openai-community/gpt2"
GPUS = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]
BARKING = "The dog that we met today was barking"
AWKWARD = "<b>a</b> $x$ **b** :smile: a->b =1+1 &amp;"
PADDED_VOCABULARY = 49160
TINY = {
    "vocab_size": PADDED_VOCABULARY,
    "hidden_size": 36,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "max_position_embeddings": 300,
    "eos_token_id": [2, 7],
    "bos_token_id": 1,
}
TINY_LLAMA = {"num_key_value_heads": 2, "head_dim": 8, "intermediate_size": 50}


def tiny_model(folder, tokenizer, kind, stored=torch.float32, **options):
    """Noise on every parameter: default initialisation hides mistakes in norms and biases."""
    torch.manual_seed(0)
    fields = TINY | ({} if kind == "gpt2" else TINY_LLAMA) | options
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **copy.deepcopy(fields))
    )
    for parameter in model.parameters():
        parameter.data += 0.25 * torch.randn_like(parameter)
    model.to(stored).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


class DirectEngine:
    """The engine's interface, answered in this process. tests/test_engine.py has the real one."""

    is_cold, shelf = False, None

    def __init__(self, bench, remember):
        self.bench = bench
        self.answer = functools.cache(self.answer) if remember else self.answer

    def answer(self, question, run, *arguments):
        return pickle.dumps(question(self.bench.open(run), *arguments))

    def begin(self, *_):
        """Nothing runs beside the test."""

    def ask(self, question, run, *arguments, **_):
        hash((question, run, arguments))
        return pickle.loads(self.answer(question, run, *arguments))


class Screens:
    def __init__(self, bench, remember=False):
        self.site = Site(MENU, DirectEngine(bench, remember), Launch((SMOL,)))

    def __call__(self, path, **params):
        params = {name: str(value) for name, value in params.items() if value is not None}
        screen = Screen(self, path, self.site.respond(PAGES[path], params, "tester"))
        return screen.follow({}) if "until" in (screen.params or {}) else screen


class Screen:
    def __init__(self, screens, path, reply):
        self.screens, self.path, self.reply, self.params = screens, path, reply, reply.params
        self.nodes = list(reply.screen.descendants())
        self.size = len(encode(reply, PAGES[path], {}))

    def all(self, kind):
        return [n for n in self.nodes if kind in n.attributes.get("class", "").split()]

    @property
    def finding(self):
        return self.all("finding")[0].text

    @property
    def messages(self):
        return [n.text for n in self.nodes if n.attributes.get("role") == "alert"]

    @property
    def figures(self):
        charts = (n.attributes for n in self.nodes if "figure" in n.attributes)
        return {chart["aria-label"]: chart["figure"] for chart in charts}

    def figure(self, alt):
        (figure,) = [figure for name, figure in self.figures.items() if alt in name]
        return figure

    @property
    def live(self):
        return next(n.attributes["live"] for n in self.nodes if "live" in n.attributes)

    def table(self, name):
        tables = (n.attributes["table"] for n in self.nodes if "table" in n.attributes)
        table = next(table for table in tables if table["name"] == name)
        return dict(zip(table["columns"], zip(*table["values"], strict=True), strict=True))

    def sum(self, start):
        """The numbers in one line of a worked example, as they are printed."""
        lines = (line for sums in self.all("sums") for line in sums.children)
        line = next(line for line in lines if line.children[0].text.startswith(start))
        return numbers(line.children[1].text)

    def click(self, text):
        button = next(n for n in self.nodes if "data-go" in n.attributes and n.text == text)
        return self.go(Go(**json.loads(button.attributes["data-go"])))

    def go(self, action):
        """As ui/web/navigation.js does it."""
        page = self.path if action.page is None else action.page
        stays = page == self.path and not action.fresh
        kept = {name: x for name, x in self.params.items() if stays or name in SHARED_KEYS}
        return self.screens(page, **(kept | action.params))

    def follow(self, changes, page=None):
        return self.screens(self.path if page is None else page, **(self.params | changes))


def numbers(text):
    plain = text.replace(",", "").replace("−", "-")
    return [float(x) for x in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", plain)]


def bar_heights(node):
    """The bars of a vector strip, as shares of its full height."""
    path = [n for n in node.descendants() if n.tag == "path"][-1].attributes["d"]
    return -np.array([float(x) for x in re.findall(r"V(-?\d+)", path)]) / 100


def close(actual, wanted, tolerance):
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(wanted, float), 0, tolerance)


SCALED_ROPE = {"rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 75}
YARN = {"rope_parameters": SCALED_ROPE | {"rope_type": "yarn"}}
MIXED = ["sliding_attention", "full_attention", "sliding_attention"]
SLIDING = {"use_sliding_window": True, "sliding_window": 4}
ROUTED = {"num_experts": 7, "num_experts_per_tok": 3, "moe_intermediate_size": 10}
HYBRID = {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "head_dim": 16,
    "linear_num_key_heads": 4,
    "linear_num_value_heads": 8,
    "linear_key_head_dim": 6,
    "linear_value_head_dim": 10,
    "linear_conv_kernel_dim": 3,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 900.0,
        "partial_rotary_factor": 0.5,
        "mrope_section": [2, 1, 1],
    },
}
FAMILIES = {  # each with its options switched on
    "llama": {"attention_bias": True, "mlp_bias": True},
    "gpt2": {},
    "mistral": {"sliding_window": 4},
    "mixtral": {"sliding_window": 4, "num_local_experts": 5, "num_experts_per_tok": 2},
    "qwen2": SLIDING | YARN | {"layer_types": MIXED},
    "qwen3": SLIDING | {"layer_types": MIXED, "attention_bias": True},
    "qwen3_moe": SLIDING | ROUTED | {"mlp_only_layers": [1], "norm_topk_prob": False},
    "gemma3_text": {
        "layer_types": MIXED,
        "sliding_window": 4,
        "query_pre_attn_scalar": 11,
        "final_logit_softcapping": 3.0,
        "rope_parameters": {
            "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
            "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 7000.0},
        },
    },
    "granitemoe": {
        "num_local_experts": 7,
        "num_experts_per_tok": 3,
        "attention_multiplier": 0.2,
        "embedding_multiplier": 12.0,
        "residual_multiplier": 0.22,
        "logits_scaling": 6.0,
    },
    "qwen3_5_text": HYBRID | {"attention_bias": True},
    "qwen3_5_moe_text": HYBRID | ROUTED | {"shared_expert_intermediate_size": 14},
}


def change_config(folder, **fields):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


RUN_PAGES = sorted(PAGES.keys() - {"beyond", "cost", "lessons", "architecture", "tokens"})
VIEWS = {
    "": [{}, {"play": "decode"}],
    "attention": (
        [{"step": step, "key": 0} for step in ("dot", "scale", "mask", "values")]
        + [{"hide_sink": 1}]
    ),
    "residual": [{"view": view} for view in ("sum", "lens", "credit")],
    "experts": [{"view": view} for view in ("token", "grid", "load", "batch", "devices")],
    "cache": [{"view": view} for view in ("rows", "reuse", "round")],
}


def open_everything(screens, path, **params):
    folds = ".".join(
        fold.name for fold in PAGES[path].folds if fold.name != "numbers" or path != "timing"
    )
    for index, view in enumerate(VIEWS.get(path, [{}])):
        screen = screens(path, **params, **view, open="" if index else folds)
        assert all("has a dense FFN" in text for text in screen.messages), (path, view)
        assert screen.figures or screen.all("chart") or screen.all("flow")
        assert not re.search(r"�|\bnan\b", screen.reply.screen.text)
        for figure in screen.figures.values():
            go.Figure(figure.to_plotly_json())  # the validation that pages skip
        yield screen
