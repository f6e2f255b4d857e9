"""The cost model, applied to the model that is running."""

from inference.model.info import LayerInfo, ModelInfo
from inference.sizing.devices import Cost
from inference.sizing.size import LayerMemory, LayerShape, Shape, Size
from inference.sizing.work import Pass, work_of


def pass_work(info: ModelInfo, *sequences: tuple[int, int]) -> Cost:
    """One pass. Each sequence is (new tokens, all its tokens), and needs only its last logits."""
    bits = 8 * info.value_bytes
    passes = [Pass(1, new, total, bits, bits, is_prefill=True) for new, total in sequences]
    return sum(work_of(_size(info), *passes).values(), Cost())


def _size(info: ModelInfo) -> Size:
    layers = [_layer(info, layer) for layer in info.layers]
    routed = max(info.layers, key=lambda layer: layer.n_experts)
    shapes = tuple(shape for _, shape in layers)
    return Size(
        model_type=info.family,
        parameters=info.parameters,
        active_parameters=info.active_parameters,
        window=info.window,
        layers=tuple(memory for memory, _ in layers),
        shape=Shape(info.d_model, info.vocab_size, shapes, routed.n_experts, routed.n_chosen),
    )


def _layer(info: ModelInfo, layer: LayerInfo) -> tuple[LayerMemory, LayerShape]:
    ffn = 0 if layer.n_experts else (2 + info.gated) * info.d_model * layer.d_ffn
    rest = layer.active_matrices - layer.n_chosen * layer.expert_parameters - ffn
    experts, d_head = layer.n_experts * layer.expert_parameters, info.d_head
    cached = 0 if layer.linear else 2 * info.n_kv_heads * d_head
    return (
        LayerMemory(cached, layer.window, layer.state_bytes),
        LayerShape(rest, ffn, experts, layer.n_heads, info.n_kv_heads, d_head, d_head),
    )
