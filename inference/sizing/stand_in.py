"""A stand-in for a model that is not here: its parts at their real sizes, with random weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from inference.backends.fast_model import LARGEST_COPY, fast_block
from inference.backends.packed_matrices import OneDnnLinear, packed_linear
from inference.base import progress
from inference.base.errors import InputError
from inference.model.attention import Attention
from inference.model.block import Block
from inference.model.cache import KVCache, LayerCache, Rows
from inference.model.delta import DeltaAttention, unit
from inference.model.experts import Experts
from inference.model.ffn import ACTIVATIONS, FeedForward
from inference.model.linear import Linear
from inference.model.norm import Norm
from inference.model.positions import Positions, Rope
from inference.model.tap import Tap
from inference.sizing.size import LINEAR, LayerMemory, LayerShape, Size
from inference.sizing.weights import EXPERTS, FFN, HEAD, PROJECTIONS
from inference.sizing.work import FULL, Pass

# All in numbers. Of a part that is larger, a slice is built, and its time is scaled up.
MOST_HEAD, MOST_FFN, MOST_CACHE = 2**28, 2**27, 2**26
MOST_PROJECTIONS = 2**28  # these are not sliced
COLD = 2**27  # small layers are copied up to this, so that no processor cache holds them all
CONVOLUTION = 4  # tokens that linear attention blends


@dataclass(frozen=True)
class Piece:
    part: str
    run: Callable[[], object]
    times: float  # how often the real pass does this work
    matrix: Linear | None = None  # one of those that it reads
    is_slice: bool = False


def numbers_needed(size: Size) -> int:
    """An upper bound on what a stand-in holds at once, a matrix that is being packed included."""
    kinds = size.kinds_of_layer
    if any(memory.latent for memory, _ in kinds):
        raise InputError("Tokenwalk has no code for latent attention, so it cannot time one here.")
    if other := next((x.rule for x, _ in kinds if x.state_bytes and x.rule != LINEAR), None):
        raise InputError(f"Tokenwalk has no code for {other} layers, so it cannot time one here.")
    if (widest := max(layer.projections for _, layer in kinds)) > MOST_PROJECTIONS:
        raise InputError(
            f"One layer's projections have {widest:,} weights; the limit for measuring is"
            f" {MOST_PROJECTIONS:,}."
        )
    layers = sum(_numbers(size, layer) + MOST_CACHE for _, layer in kinds)
    return min(size.shape.head, MOST_HEAD) + max(layers, COLD) + MOST_FFN


def _numbers(size: Size, layer: LayerShape) -> int:
    expert = layer.experts // (size.shape.n_experts or 1)
    return layer.projections + min(layer.ffn, MOST_FFN) + min(expert, MOST_FFN)


class _WithoutState(DeltaAttention):
    """Everything around the delta rule, so that the rule can be timed by itself."""

    def update(
        self, q: Tensor, k: Tensor, v: Tensor, keep: Tensor, write: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        return v, state


@dataclass
class StandIn:
    size: Size
    one: Pass
    like: Tensor  # gives the device and the number format
    backend: str
    chance: torch.Generator = field(default_factory=torch.Generator)

    def __post_init__(self) -> None:
        tokens = self.one.batch * self.one.new
        self.x = self.random(tokens, self.size.shape.d_model) * 16  # [token, d_model]
        self.norm = self.new_norm(self.size.shape.d_model)
        self.positions = Positions.after(0, tokens, self.like.device)

    def pieces(self) -> list[Piece]:
        """In the order of a pass: each layer's weights are read once, and then the next one's."""
        kinds = self.size.kinds_of_layer
        found: list[Piece] = []
        for (memory, layer), count in kinds.items():
            cache = min(MOST_CACHE, self.one.context * memory.values_per_token)
            room = COLD // len(kinds) // (_numbers(self.size, layer) + cache)
            copies = min(count, max(1, room))
            for _ in progress.counted(range(copies), "Building layers with random weights"):
                found += self.layer(memory, layer, count / copies)
        progress.report("Building the output head")
        return [*found, self.head()]

    def layer(self, memory: LayerMemory, layer: LayerShape, times: float) -> Iterator[Piece]:
        x, norm, positions, shape = self.x, self.norm, self.positions, self.size.shape
        ffn, ffn_scale = self.ffn(layer.ffn)
        block = self.as_run(self.delta(layer) if memory.state_bytes else self.full(layer), ffn)
        if isinstance(mixer := block.attention, DeltaAttention):
            around, past = _WithoutState(**vars(mixer)), LayerCache(state=mixer.empty_state())
            yield Piece(
                PROJECTIONS,
                lambda: x + around(norm(x), positions, past, Tap()),
                times,
                mixer.output,
            )
            yield Piece(LINEAR, self.updating(mixer, layer), times * self.one.batch)
        else:
            yield Piece(PROJECTIONS, self.projecting(mixer), times, mixer.output)
            yield self.reading(mixer, memory, times * self.one.batch)
        dense = block.ffn
        assert isinstance(dense, FeedForward)
        yield Piece(
            FFN, lambda: x + dense(norm(x), Tap()), times * ffn_scale, dense.project, ffn_scale > 1
        )
        if layer.experts:  # one expert with its average number of tokens stands for all
            plain, scale = self.ffn(layer.experts // shape.n_experts)
            tiny = self.matrix(1, 1)
            unused = Attention(tiny, tiny, tiny, tiny, d_head=1, scale=1)
            routed = self.as_run(unused, Experts(tiny, (plain,), 1)).ffn
            assert isinstance(routed, Experts)
            expert, read = routed.experts[0], shape.experts_read(len(x))
            own = x[: max(1, round(len(x) * shape.n_chosen / read))]
            yield Piece(
                EXPERTS, lambda: expert(own, Tap()), times * read * scale, expert.project, True
            )

    def projecting(self, attention: Attention) -> Callable[[], Tensor]:
        def run() -> Tensor:
            normed, tap = self.norm(self.x), Tap()
            q, _, _ = attention.project(normed, self.positions, tap)
            return self.x + attention.combine(q, normed, tap)

        return run

    def reading(self, attention: Attention, memory: LayerMemory, times: float) -> Piece:
        """One sequence's new tokens against its cache. Time grows in step with the cache."""
        new, d_head, kv_heads = self.one.new, attention.d_head, attention.n_kv_heads
        rows = max(new, min(self.one.context, memory.window or self.one.context))
        kept = max(new, min(rows, MOST_CACHE // (2 * attention.n_heads * d_head)))
        keys, values = self.random(2, kv_heads, kept, d_head)
        past = LayerCache(Rows(keys), Rows(values))
        q, kv = self.random(attention.n_heads, new, d_head), self.random(kv_heads, new, d_head)
        positions = Positions.after(kept - new, new, self.like.device)

        def run() -> Tensor:
            KVCache([past]).truncate(kept - new)
            return attention.read(q, kv, kv, positions, past, Tap())

        return Piece(FULL, run, times * rows / kept, is_slice=kept < rows)

    def updating(self, mixer: DeltaAttention, layer: LayerShape) -> Callable[[], object]:
        heads, new = layer.heads, self.one.new
        q, k = unit(self.random(2, heads, new, layer.d_key).float())
        v, state = self.random(heads, new, layer.d_value).float(), mixer.empty_state().matrix
        keep = write = v.new_full((heads, new), 0.9)
        return lambda: mixer.update(q, k, v, keep, write, state)

    def head(self) -> Piece:
        shape = self.size.shape
        rows = min(shape.vocab_size, MOST_HEAD // shape.d_model)
        matrix = self.matrix(rows, shape.d_model)
        if self.backend == "fast":  # as the backend chooses it for the whole matrix
            is_large = shape.head * self.like.element_size() > LARGEST_COPY
            matrix = (OneDnnLinear if is_large else packed_linear)(matrix.weight, None)
        last, scale = self.x[: self.one.batch], shape.vocab_size / rows
        return Piece(HEAD, lambda: matrix(self.norm(last)).float(), scale, matrix, scale > 1)

    def as_run(self, mixer: Attention | DeltaAttention, ffn: FeedForward | Experts) -> Block:
        block = Block(self.norm, mixer, self.norm, ffn)
        return fast_block(block) if self.backend == "fast" else block

    def full(self, layer: LayerShape) -> Attention:
        d_model, d_head = self.size.shape.d_model, layer.d_key
        wide, narrow = layer.heads * d_head, layer.kv_heads * d_head
        has_gate = layer.projections >= d_model * (3 * wide + 2 * narrow)
        return Attention(
            query=self.matrix(wide, d_model),
            key=self.matrix(narrow, d_model),
            value=self.matrix(narrow, d_model),
            output=self.matrix(d_model, wide),
            d_head=d_head,
            scale=d_head**-0.5,
            rope=Rope(self.random(d_head // 2).float()) if self.size.shape.rope else None,
            gate=self.matrix(wide, d_model) if has_gate else None,
        )

    def delta(self, layer: LayerShape) -> DeltaAttention:
        d_model, values = self.size.shape.d_model, layer.heads * layer.d_value
        channels = 2 * layer.kv_heads * layer.d_key + values
        return DeltaAttention(
            query_key_value=self.matrix(channels, d_model),
            blend=self.random(channels, CONVOLUTION),
            fade=self.matrix(layer.heads, d_model),
            fade_rate=self.random(layer.heads).float().abs(),
            write=self.matrix(layer.heads, d_model),
            gate=self.matrix(values, d_model),
            norm=self.new_norm(layer.d_value),
            output=self.matrix(d_model, values),
            n_key_heads=layer.kv_heads,
            d_key=layer.d_key,
        )

    def ffn(self, parameters: int) -> tuple[FeedForward, float]:
        """An FFN of that size or a slice of it, and how many such slices make the whole."""
        d_model, gated = self.size.shape.d_model, self.size.shape.gated
        whole, most = (max(1, n // (d_model * (2 + gated))) for n in (parameters, MOST_FFN))
        width = min(whole, most)
        expand, project = self.matrix(width, d_model), self.matrix(d_model, width)
        content = self.matrix(width, d_model) if gated else None
        return FeedForward(expand, ACTIVATIONS["silu"], project, content), whole / width

    def new_norm(self, width: int) -> Norm:
        return Norm(self.like.new_ones(width), 1e-6)

    def matrix(self, d_out: int, d_in: int) -> Linear:
        return Linear(self.random(d_out, d_in))

    def random(self, *shape: int) -> Tensor:
        """Numbers that 16 bits hold exactly, as they do the weights of most published models."""
        whole = torch.randint(-127, 128, shape, dtype=torch.int8, generator=self.chance)
        return whole.to(self.like).mul_(2**-11)
