"""The mistakes that we can name. Each is an edit of solution.py, so we can run it and compare."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inference.exercises import solution


@dataclass(frozen=True)
class Mistake:
    exercise: str
    diagnosis: str
    edits: tuple[tuple[str, str], ...]  # each: the right text, and the wrong one

    def source(self) -> str:
        text = inspect.getsource(getattr(solution, self.exercise))
        for right, wrong in self.edits:
            if right not in text:
                raise LookupError(f"{self.exercise} no longer holds {right!r}")
            text = text.replace(right, wrong)
        return text

    def function(self) -> Callable[..., Any]:
        names: dict[str, Any] = dict(vars(solution))
        exec(self.source(), names)
        function: Callable[..., Any] = names[self.exercise]
        return function


Edits = dict[str, dict[str, str]]  # by diagnosis

_KV_HEAD = "np.arange(n_heads) // (n_heads // n_kv_heads)"
_LAST = "np.arange(n_keys - n_queries, n_keys)"
_IN_ATTENTION: Edits = {
    "The scores are not divided by the square root of d_head.": {" / d_head**0.5": ""},
    "The scores are divided by d_head, and not by its square root.": {"d_head**0.5": "d_head"},
    "The mask is aligned to the wrong corner: the queries are the last tokens, not the first.": {
        _LAST: "np.arange(n_queries)"
    },
    "The KV heads are tiled (0, 1, 0, 1), but they must be repeated (0, 0, 1, 1).": {
        _KV_HEAD: "np.arange(n_heads) % n_kv_heads"
    },
    "The causal mask is missing, so a query sees later tokens.": {"(visible,": "(True,"},
}
_IN_A_BLOCK: Edits = {
    "The residual is forgotten: attention's result replaces x, but it must be added to x.": {
        "x = x + join": "x = join"
    },
    "The residual is forgotten: the FFN's result replaces x, but it must be added to x.": {
        "return x + ffn": "return ffn"
    },
    "Attention's result is added to the normed copy, but it must be added to x itself.": {
        "x = x + join": "x = normed + join"
    },
    "The FFN's result is added to the normed copy, but it must be added to x itself.": {
        "return x + ffn": "return normed + ffn"
    },
    'Both norms use "attention_norm". The FFN has a gain of its own.': {
        '"ffn_norm"': '"attention_norm"'
    },
    "The heads are cut by a reshape alone, which mixes tokens. Reshape, then swap the axes.": {
        "split_heads(normed @ layer[name].T, config)": (
            '(normed @ layer[name].T).reshape(-1, len(x), config["d_head"])'
        )
    },
    "The heads are joined by a reshape alone, which mixes tokens. Swap the axes back first.": {
        "join_heads(attention": "(attention",
        ') @ layer["output"]': ').reshape(len(x), -1) @ layer["output"]',
    },
    "The keys are not rotated. RoPE turns both the queries and the keys.": {
        'rope(k, positions, config["theta"])': "k"
    },
    "RoPE is missing: neither the queries nor the keys are rotated.": {
        'rope(q, positions, config["theta"]), rope(k, positions, config["theta"])': "q, k"
    },
}
_IN_A_LOOP: Edits = {
    "The loop goes on after a stop token.": {"break": "pass"},
    "The stop token is left out, but it belongs to the new ids.": {"break": "return new[:-1]"},
    "The result holds the prompt too, but only the new ids are wanted.": {
        "return new": "return ids + new"
    },
    "The loop always takes the largest logit, and never calls choose.": {
        "append(choose(": "append(np.argmax("
    },
}
_KNOWN: dict[str, Edits] = {
    "softmax": {
        "The maximum is not subtracted, so e^score overflows.": {
            " - x.max(axis=-1, keepdims=True)": ""
        },
        "Softmax runs along the wrong axis. It must run along the last one.": {"=-1": "=0"},
        "The sum runs along the wrong axis. It must run along the last one.": {
            "sum(axis=-1": "sum(axis=0"
        },
        "Softmax runs along axis 1, which is not always the last axis. Use -1.": {
            "=-1": "=min(1, x.ndim - 1)"
        },
        "The whole array adds up to 1, but each row must: an axis is missing.": {
            "(axis=-1, keepdims=True)": "()"
        },
        "The sum covers the whole array, but each row needs its own.": {
            "sum(axis=-1, keepdims=True)": "sum()"
        },
        "The whole array's maximum is subtracted, so a row of low scores becomes 0 / 0.": {
            "max(axis=-1, keepdims=True)": "max()"
        },
        "The sums do not line up with their rows: keepdims=True is missing.": {
            "sum(axis=-1, keepdims=True)": "sum(axis=-1)"
        },
    },
    "rms_norm": {
        "The mean runs along the wrong axis. Each token's row needs its own.": {"=-1": "=0"},
        "One mean covers all tokens, but each token needs its own.": {"axis=-1, ": ""},
        "The squares are summed, but their mean is wanted.": {".mean(": ".sum("},
        "The mean is subtracted first. That is LayerNorm, and RMSNorm leaves it out.": {
            "    mean_square =": "    x = x - x.mean(axis=-1, keepdims=True)\n    mean_square ="
        },
        "The square root is missing.": {"np.sqrt": ""},
        "The gain is not applied.": {" * gain": ""},
        "eps is added after the square root, but it belongs under it.": {
            "np.sqrt(mean_square + eps)": "(np.sqrt(mean_square) + eps)"
        },
        "eps is not used, so a row of zeros becomes 0 / 0.": {" + eps": ""},
    },
    "rope": {
        "Neighbouring dimensions are paired, but dimension i pairs with i + d_head / 2.": {
            "x[..., :half], x[..., half:]": "x[..., 0::2], x[..., 1::2]",
            "np.concatenate": "np.stack",
            "axis=-1)": "axis=-1).reshape(x.shape)",
        },
        "Neighbouring dimensions are read as pairs, but the results are stored as two halves.": {
            "x[..., :half], x[..., half:]": "x[..., 0::2], x[..., 1::2]"
        },
        "The positions restart at 0. With a cache they start later, so use the given ones.": {
            "outer(positions": "outer(np.arange(x.shape[1])"
        },
        "The pairs turn the wrong way: the signs of the sines are swapped.": {
            "outer(positions": "outer(-positions"
        },
        "The exponent lacks its factor 2. It is -2i / d_head.": {"/ half)": "/ half / 2)"},
        "The exponent lacks its minus sign, so later pairs turn faster.": {"(-np.ar": "(np.ar"},
        "theta is fixed at 10,000, but each model has its own.": {"theta **": "10000.0 **"},
        "The new b is computed from the new a, but it needs the old a.": {
            "a * sin + b": "(a * cos - b * sin) * sin + b"
        },
    },
    "attention": _IN_ATTENTION
    | {
        "The mask is reversed: a query sees later tokens instead of earlier ones.": {"<=": ">="},
        "The mask hides a token from itself.": {"<=": "<"},
        "Hidden scores are set to 0, which still gets a weight. Set them to -inf.": {
            "-np.inf": "0"
        },
        "The mask comes after softmax, so the weights no longer add up to 1.": {
            "softmax(np.where(visible, scores, -np.inf))": "(softmax(scores) * visible)"
        },
    },
    "ffn": {
        "SiLU bends the result of up, but it must bend the result of gate.": {
            "z, content =": "content, z ="
        },
        "The activation is the sigmoid alone. SiLU also multiplies by z.": {"(z / (": "(1 / ("},
        "The activation is ReLU, but this model uses SiLU.": {
            "z / (1 + np.exp(-z))": "np.maximum(z, 0)"
        },
        "SiLU has e^z, but it needs e^-z.": {"exp(-z)": "exp(z)"},
        "The matrices are not transposed. Apply each as x @ matrix.T.": {".T": ""},
    },
    "block": _IN_A_BLOCK,
    "forward": {
        "The final norm is forgotten.": {'rms_norm(x, weights["final_norm"], config["eps"])': "x"},
        'The logits come from "embedding". In SmolLM2 that equals "unembedding", but not here.': {
            '"unembedding"': '"embedding"'
        },
        "Only the last token's logits are returned, but every token's are wanted.": {
            "rms_norm(x,": "rms_norm(x[-1],"
        },
        "Every layer reads the embeddings, but each must read the output of the one before.": {
            "block(x,": 'block(weights["embedding"][ids],'
        },
    },
    "sample_probabilities": {
        "Top-p stops one token short. The token that reaches top_p is kept too.": {
            "reached.argmax() + 1": "max(1, reached.argmax())"
        },
        "Top-p keeps one token too many.": {"argmax() + 1": "argmax() + 2"},
        "Top-k keeps one token too many.": {"top_k - 1": "top_k"},
        "The logits are multiplied by the temperature, but they must be divided by it.": {
            "/ temperature": "* temperature"
        },
        "The temperature is not applied.": {" / temperature": ""},
        "Top-p is applied before the temperature, but it must come after it.": {
            "softmax(ranked).cumsum": "softmax(ranked * temperature).cumsum"
        },
        "Top-p adds up the probabilities from before top-k. Scale them to add up to 1 first.": {
            "softmax(ranked).cumsum": "softmax(logits[order] / temperature).cumsum"
        },
        "After the cuts, the probabilities are not scaled to add up to 1.": {
            "return softmax(ranked)": (
                "return (softmax(logits[order] / temperature) * (ranked > -np.inf))"
            )
        },
        "The probabilities are left sorted. Put them back in the order of the ids.": {
            "[np.argsort(order)]": ""
        },
        "Temperature 0 divides by zero. It needs a rule of its own: the best token gets 1.": {
            "temperature == 0": "False"
        },
    },
    "sample": {
        "The stretches lie in the order of the ids. That is fair too, but Tokenwalk puts the"
        " likeliest first, and the same seed must give the same text.": {
            'np.argsort(-probabilities, kind="stable")': "np.flatnonzero(probabilities)"
        },
        "The place in the sorted list is returned, but the token's id is wanted.": {
            "int(order[": "int(range(len(order))["
        },
    },
    "generate": _IN_A_LOOP
    | {
        "choose gets the first token's logits, but it needs the last token's.": {
            "config)[-1]": "config)[0]"
        },
        "The model reads only the newest token. Without a cache, it needs all of them.": {
            "ids + new,": "new[-1:] or ids,"
        },
        "The new tokens never reach the model, which reads only the prompt.": {
            "ids + new,": "ids,"
        },
    },
    "cached_block": _IN_A_BLOCK
    | {
        "The positions restart at 0, but they must go on after the stored tokens.": {
            "keys.shape[1] + ": ""
        },
        "Attention reads only the new keys and values, and not the stored ones.": {
            "attention(q, keys, values)": "attention(q, turned, v)"
        },
        "The stored keys are rotated again, but they were rotated before they were stored.": {
            "[keys, turned]": '[rope(keys, np.arange(keys.shape[1]), config["theta"]), turned]'
        },
        "The new rows stand before the stored ones, but they belong after them.": {
            "[keys, turned]": "[turned, keys]",
            "[values, v]": "[v, values]",
        },
    },
    "cached_generate": _IN_A_LOOP
    | {
        "The longer keys and values are not kept, so each pass starts with an empty cache.": {
            "x, *cache[i] =": "x, *_ ="
        },
        "All layers share one cache, but each needs its own.": {"cache[i]": "cache[0]"},
        "Each pass sends all tokens again, so the cache holds them more than once.": {
            "new[-1:] or ids": "ids + new"
        },
        "The final norm is forgotten.": {
            'rms_norm(x[-1:], weights["final_norm"], config["eps"])': "x[-1:]"
        },
    },
    "quantize": {
        "The weights are rounded towards zero, but the nearest integer is wanted.": {
            "np.round": "np.trunc"
        },
        "The scale comes from the largest weight, but it needs the largest absolute weight.": {
            "np.abs(blocks)": "blocks"
        },
        "All blocks share one scale, but each needs its own.": {
            ".max(axis=1)": ".max().repeat(len(blocks))"
        },
        "The largest integer is 2^(bits - 1), which does not fit. It must be one less.": {
            "(2 ** (bits - 1) - 1)": "2 ** (bits - 1)"
        },
        "A block of zeros becomes 0 / 0.": {"np.where(scales == 0, 1, scales)": "scales"},
    },
    "tiled_attention": _IN_ATTENTION
    | {
        "The old sums are not scaled down when the largest score rises.": {" * shrink": ""},
        "The sum of the powers is scaled down, but the sum of the values is not.": {
            "mix * shrink": "mix"
        },
        "The sum of the values is scaled down, but the sum of the powers is not.": {
            "total * shrink": "total"
        },
        "The mask counts each tile's keys from 0, but it needs their positions in the text.": {
            "start + np.arange": "np.arange"
        },
        "The last, shorter tile is left out.": {"(0, n_keys,": "(0, n_keys - tile + 1,"},
    },
    "accept_draft": {
        "The ratio is upside down. It is target / draft.": {
            "target[i, token] / draft[i, token]": "draft[i, token] / target[i, token]"
        },
        "Every token that the target likes less is rejected, but the random number decides.": {
            "randoms[i] >=": "1 >"
        },
        "After a rejection the target's own probabilities are used. Subtract the draft's.": {
            "target[i] - draft[i]": "target[i]"
        },
        "After a rejection, the probabilities are not scaled to add up to 1.": {
            " / rest.sum()": ""
        },
    },
    "paged_cache": {
        "A block is taken before any row needs it.": {"size < total": "size <= total"},
        "Blocks are taken from the end of free, but the first one is wanted.": {"pop(0)": "pop()"},
        "A block that was taken stays in free, so another sequence could get it too.": {
            "while len": "spare = list(free)\n    while len",
            "free.pop": "spare.pop",
        },
        "The new rows overwrite the stored ones. They start at position `length`.": {
            ", start=length": ""
        },
        "The unused slots of the last block are returned too.": {"[:total]": ""},
    },
}
MISTAKES = tuple(
    Mistake(exercise, diagnosis, tuple(edits.items()))
    for exercise, known in _KNOWN.items()
    for diagnosis, edits in known.items()
)
