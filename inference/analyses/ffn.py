"""One token through one FFN, and what its neurons respond to."""

from dataclasses import dataclass

import numpy as np

from inference import progress
from inference.arrays import Array, largest, to_numpy
from inference.text.token import Token
from inference.workbench import Walk


@dataclass(frozen=True)
class Neurons:
    normed: Array  # [d_model]
    before: Array  # [d_ffn]: going into the activation
    bent: Array  # [d_ffn]: coming out of it
    content: Array | None  # [d_ffn]: what a gated FFN multiplies that by
    active: Array  # [d_ffn]
    added: Array  # [d_model]
    curve: Array  # [2, point]: the activation function over the range of `before`
    formula: str


def neurons(walk: Walk, layer: int, position: int) -> Neurons:
    taps = {name: tensor[0] for name, tensor in walk.trace.replay(layer, [position]).items()}
    activation, before = walk.model.blocks[layer].ffn.activation, taps["ffn_pre"]
    x = before.new_tensor(
        np.linspace(min(float(before.min()), -3), max(float(before.max()), 3), 200)
    )
    return Neurons(
        normed=to_numpy(taps["ffn_in"]),
        before=to_numpy(before),
        bent=to_numpy(taps["ffn_bent"]),
        content=to_numpy(taps["ffn_content"]) if "ffn_content" in taps else None,
        active=to_numpy(taps["ffn_act"]),
        added=to_numpy(taps["ffn_out"]),
        curve=np.stack([to_numpy(x), to_numpy(activation.apply(x))]),
        formula=activation.formula,
    )


@dataclass(frozen=True)
class Neuron:
    row: Array  # [d_model]: its row of the expanding matrix
    bias: float
    firing: Array  # [token]: its activity over the whole text
    promoted: tuple[Token, ...]  # by the sign that it has at the focus


def neuron(walk: Walk, layer: int, position: int, index: int) -> Neuron:
    model, n = walk.model, len(walk.ids)
    ffn = model.blocks[layer].ffn
    chunks = (range(at, min(at + 256, n)) for at in progress.counted(range(0, n, 256), "Replaying"))
    parts = [walk.trace.replay(layer, rows, ["ffn_act"])["ffn_act"][:, index] for rows in chunks]
    firing = np.concatenate([to_numpy(part) for part in parts])
    # What it writes to the stream, read as the end of the model would read it: no later layer acts.
    written = model.final_norm.centre(ffn.project.weight[:, index]) * model.final_norm.gain
    push = to_numpy(model.unembedding.weight @ written) * np.sign(firing[position])
    return Neuron(
        row=to_numpy(ffn.expand.weight[index]),
        bias=0.0 if ffn.expand.bias is None else float(ffn.expand.bias[index]),
        firing=firing,
        promoted=walk.tokenizer.tokens(largest(push, 6)),
    )
