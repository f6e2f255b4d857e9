"""The bytes and the arithmetic of one forward pass, part by part."""

from dataclasses import dataclass

from inference.sizing.devices import Cost
from inference.sizing.size import CONVOLUTION, LINEAR, MAMBA, LayerMemory, LayerShape, Size
from inference.sizing.weights import EXPERTS, FFN, HEAD, PROJECTIONS

FULL = "Full attention"
RECURRENT = (LINEAR, MAMBA, CONVOLUTION)
ACTIVATION_BYTES = 2  # of a number that is computed on the way: 16 bits


@dataclass(frozen=True)
class Pass:
    """A decode step has 1 new token per sequence. In prefill, the whole context is new."""

    batch: int  # sequences
    new: int  # tokens per sequence
    context: int  # tokens per sequence, the new ones included
    weight_bits: int = 16
    cache_bits: int = 16
    is_prefill: bool = False
    tiled: bool = True  # prefill never writes its grid of scores to memory


def work_of(size: Size, *passes: Pass) -> dict[str, Cost]:
    """A matrix is read once per pass, however many tokens it multiplies. A cache is not shared.

    Several `passes` are sequences of different lengths that go through the model together.
    """
    shape, bits = size.shape, passes[0].weight_bits
    tokens = sum(one.batch * one.new for one in passes)

    def matrices(read: float, multiplied: float) -> Cost:
        return Cost(read * bits / 8, 2 * multiplied)  # a multiplication and an addition

    parts = dict.fromkeys((PROJECTIONS, FULL, *RECURRENT, FFN, EXPERTS), Cost())
    for (memory, layer), n in size.kinds_of_layer.items():
        parts[PROJECTIONS] += matrices(layer.projections, tokens * layer.projections).times(n)
        parts[FFN] += matrices(layer.ffn, tokens * layer.ffn).times(n)
        for one in passes:
            if memory.state_bytes:
                parts[memory.rule] += recurrence(memory, one).times(n * one.batch)
            if memory.values_per_token or not memory.state_bytes:
                parts[FULL] += full_attention(memory, layer, one).times(n * one.batch)
        if layer.experts:
            expert = layer.experts / shape.n_experts
            read, used = shape.experts_read(tokens), tokens * shape.n_chosen
            parts[EXPERTS] += matrices(read * expert, used * expert).times(n)
    # A prompt needs only the logits of its last token.
    scored = sum(one.batch * (1 if one.is_prefill else one.new) for one in passes)
    parts[HEAD] = matrices(shape.head, scored * shape.head)
    return {name: work for name, work in parts.items() if work.flops}


def full_attention(memory: LayerMemory, layer: LayerShape, one: Pass) -> Cost:
    """One layer and one sequence: every new query meets every key that it may see."""
    reach = memory.window or layer.top_k or one.context
    rows = min(one.context, reach * one.new if layer.top_k else reach + one.new - 1)
    values = rows * (memory.values_per_token - layer.d_index) + one.context * layer.d_index
    width = layer.d_key + layer.d_value  # a pair takes a dot product, and adds a share of a value
    if memory.latent and not one.is_prefill:  # the heads work on the latent as it is stored
        width = memory.values_per_token - layer.d_index + layer.d_latent
    pairs, grid = pairs_seen(one, reach), 0
    if one.is_prefill and not one.tiled:  # scores, then weights: each written whole and read back
        pairs = one.new * one.context
        grid = 4 * layer.heads * pairs * ACTIVATION_BYTES
    indexing = layer.index_heads * layer.d_index * pairs_seen(one, one.context)
    return Cost(values * one.cache_bits / 8 + grid, 2 * (layer.heads * width * pairs + indexing))


def recurrence(memory: LayerMemory, one: Pass) -> Cost:
    """The state is read once, updated for every token, and written back."""
    flops_per_byte = {
        LINEAR: (1 + 2 + 2 + 2) / 4,  # each float32 is faded, asked, corrected and read
        MAMBA: (1 + 2 + 2) / 4,  # faded, added to and read
        CONVOLUTION: 2 / 2,  # each 16-bit number is weighted and added
    }[memory.rule]
    writes = 1 if one.is_prefill else one.new  # any guess may be the last that is accepted
    return Cost((1 + writes) * memory.state_bytes, flops_per_byte * memory.state_bytes * one.new)


def pairs_seen(one: Pass, reach: int) -> int:
    """The token at position t sees t keys, its own included, or `reach` if that is fewer."""

    def up_to(length: int) -> int:
        growing = min(length, reach)
        return growing * (growing + 1) // 2 + (length - growing) * reach

    return up_to(one.context) - up_to(one.context - one.new)
