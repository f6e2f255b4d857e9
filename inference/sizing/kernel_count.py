"""About how many kernels a server launches for one pass, after it has fused what it can."""

from inference.sizing.size import LayerMemory, LayerShape, Shape, Size

ATTENTION = 5  # norm; Q, K and V; RoPE and writing the cache; attention; output
LATENT = 5  # more: the queries' second matrix, two norms, into the latent and out of it
INDEXER = 8  # more: three matrices, norm, RoPE, writing its keys, scores, picking the best
RECURRENT = 8  # norm; two input matrices; convolution; gates; the update; norm; output
FFN = 4  # norm; gate and up; activation; down
EXPERTS = 8  # norm; router; picking; sorting the tokens; gate and up; activation; down; sum


def kernel_count(size: Size) -> int:
    return sum(n * _in_layer(size.shape, *kind) for kind, n in size.kinds_of_layer.items())


def _in_layer(shape: Shape, memory: LayerMemory, layer: LayerShape) -> int:
    return (
        ATTENTION * (layer.heads > 0 and (memory.values_per_token > 0 or not memory.state_bytes))
        + LATENT * memory.latent
        + INDEXER * (layer.d_index > 0)
        + RECURRENT * (memory.state_bytes > 0)
        + FFN * shape.has_dense_ffn(layer)
        + EXPERTS * (layer.experts > 0)
    )
