"""Write a language model's engine yourself, with NumPy alone.

Work from the top down: replace each `raise NotImplementedError` with your code.

    tokenwalk check engine.py --watch       checks each function whenever you save
    tokenwalk serve --exercise engine.py    the same in the app, with pictures and hints
    python engine.py "Once upon a time"     once part 1 passes, your code writes text

A function may call the others, and helpers of your own. While one of them is wrong or missing,
the check puts a right one in its place, so you can do the exercises in any order.

Shapes stand in brackets: [token, d_model] has one row for each token. Every size can vary.
Leave your inputs unchanged: write `x = x + y`, because `x += y` changes the caller's array.
The links open while the app runs. `tokenwalk.load_arrays()` gives the real model, SmolLM2, which
some worked cases call `model`. It has two dictionaries:

    weights   "embedding" [vocab, d_model], "final_norm" [d_model], "unembedding" [vocab, d_model],
              and "layers", a list with one dictionary for each layer:
                  "attention_norm", "ffn_norm"   the gains of two norms, [d_model]
                  "query", "key", "value", "output", "gate", "up", "down"   matrices
    config    "n_heads", "n_kv_heads", "d_head", "eps", "theta", and "stop_ids", a list

Every matrix is [d_out, d_in], so you apply it as `x @ matrix.T`. The arrays are float32. Float64
passes too, but it is slower, and it creeps in easily: `np.sqrt(64)` is float64, `64**0.5` is not.
"""

import argparse

import numpy as np

# Part 1: an engine


def softmax(x):
    """Turn scores into shares that add up to 1, along the last axis.

    Each share is e^score, divided by the sum of e^score in its row. A score may be -inf, which
    gets the share 0, or so large that e^score overflows.

    x: any shape. Returns the same shape.

    >>> softmax(np.array([1000.0, 1001.0, -np.inf])).round(3).tolist()
    [0.269, 0.731, 0.0]

    See http://localhost:8501/attention
    """
    raise NotImplementedError


def rms_norm(x, gain, eps):
    """Bring each token's vector to a standard size, so that no layer gets extreme numbers.

    Divide each row by sqrt(the mean of its squares + eps). Then multiply it by the gain.

    x: [token, d_model]. gain: [d_model]. Returns [token, d_model].

    >>> rms_norm(np.array([[1.0, 7.0]]), np.array([1.0, 2.0]), 0.0).round(3).tolist()
    [[0.2, 2.8]]

    See http://localhost:8501/residual
    """
    raise NotImplementedError


def rope(x, positions, theta):
    """Rotate each query or key by its position, so that attention can tell the order of tokens.

    Dimensions i and i + d_head / 2 form a pair (a, b). Its angle is position * theta^(-2i /
    d_head), and it becomes (a cos - b sin, a sin + b cos).

    x: [head, token, d_head]. positions: [token], which need not start at 0. Returns x's shape.

    >>> rope(np.array([[[1.0, 1.0, 0.0, 0.0]]]), np.array([1]), 100.0).round(3).tolist()
    [[[0.54, 0.995, 0.841, 0.1]]]

    See http://localhost:8501/rope
    """
    raise NotImplementedError


def attention(q, k, v):
    """Let each token read from itself and from the tokens before it.

    A score is query . key / sqrt(d_head). Softmax turns a query's scores into weights, which mix
    the values. The queries are the last tokens, and none may see a later key. Neighbouring heads
    share a KV head: with 6 heads and 2 KV heads, heads 0, 1 and 2 read KV head 0.

    q: [head, query, d_head]. k, v: [kv_head, key, d_head]. Returns [head, query, d_head].

    >>> v = np.array([[[2.0], [4.0], [9.0]]])
    >>> attention(np.zeros((1, 2, 1)), np.ones((1, 3, 1)), v).round(3).tolist()
    [[[3.0], [5.0]]]

    See http://localhost:8501/attention
    """
    raise NotImplementedError


def ffn(x, gate, up, down):
    """The feed-forward network, which works on each token alone.

    Apply the matrices gate and up to x. Send the gate's result through SiLU, which is z / (1 +
    e^-z). Multiply that by the result of up, number by number, and apply down.

    x: [token, d_model]. gate, up: [d_ffn, d_model]. down: [d_model, d_ffn]. Returns x's shape.

    >>> one = np.ones((1, 1))
    >>> ffn(one, gate=one, up=2 * one, down=10 * one).round(3).tolist()
    [[14.621]]

    See http://localhost:8501/ffn
    """
    raise NotImplementedError


def block(x, layer, config):
    """One layer. Attention adds its result to x, and then the FFN adds its own.

    Norm x with "attention_norm", and apply "query", "key" and "value". Cut each token's results
    into heads of d_head numbers. Rotate q and k, at positions 0, 1, 2 and so on. Run attention,
    put each token's heads side by side, apply "output", and add that to x. Then norm the new x
    with "ffn_norm", run the FFN, and add its result too.

    x: [token, d_model]. layer: one of weights["layers"]. Returns [token, d_model].

    >>> x = model.weights["embedding"][model.encode("Once upon")]
    >>> block(x, model.weights["layers"][0], model.config)[1, :2].astype(float).round(2).tolist()
    [-2.67, 0.08]

    See http://localhost:8501/residual
    """
    raise NotImplementedError


def forward(ids, weights, config):
    """The whole model. After each token, it gives every possible next token a score: its logit.

    Each id picks a row of "embedding". Send the rows through the block of every layer in turn.
    Then norm them with "final_norm", and apply "unembedding".

    ids: a list of ints. Returns [token, vocab].

    >>> logits = forward(model.encode("The capital of France is"), model.weights, model.config)
    >>> model.decode([logits[-1].argmax()])
    ' Paris'

    See http://localhost:8501/logits
    """
    raise NotImplementedError


def sample_probabilities(logits, temperature, top_k, top_p):
    """Turn logits into the probabilities from which the next token is sampled.

    Divide the logits by the temperature. Keep the top_k largest, or all if top_k is 0. Take the
    softmax of those. Keep the fewest, likeliest tokens whose probabilities add up to at least
    top_p, and scale them to add up to 1. At temperature 0, the best token gets probability 1.

    logits: [vocab]. Returns [vocab] in the same order, with 0 for each token that was cut.

    >>> sample_probabilities(np.log([0.2, 0.5, 0.3]), 1.0, 0, 0.7).round(3).tolist()
    [0.0, 0.625, 0.375]

    See http://localhost:8501/sampler
    """
    raise NotImplementedError


def sample(probabilities, random):
    """Let a random number pick a token, so that each is picked as often as its probability says.

    Lay the probabilities end to end from 0 to 1, the likeliest first. Pick the token in whose
    stretch the random number lies.

    probabilities: [vocab]. random: a number from 0 up to 1. Returns the token's id.

    >>> int(sample(np.array([0.2, 0.5, 0.3]), 0.6))
    2

    See http://localhost:8501/sampler
    """
    raise NotImplementedError


def generate(ids, weights, config, count, choose):
    """The loop. The model gives one token at a time, and then reads that token too.

    Run the model on all tokens so far. Hand the last token's logits to choose, which returns the
    next id. Stop after count new tokens, or after one that is in config["stop_ids"].

    choose: a function from [vocab] to an id. Returns a list of the new ids, a stop token included.

    >>> ids = model.encode("The capital of France is")
    >>> model.decode(generate(ids, model.weights, model.config, 2, np.argmax))
    ' Paris.'

    See http://localhost:8501/generate
    """
    raise NotImplementedError


def cached_block(x, layer, config, keys, values):
    """A block for new tokens only. Earlier tokens take part through their stored keys and values.

    Work as in block, but the positions go on after the stored tokens. Append the new keys, already
    rotated, and the new values to the stored ones. Attention reads all of them.

    x: [new token, d_model]. keys, values: [kv_head, stored token, d_head], maybe with 0 tokens.
    Returns three arrays: the new x, the longer keys and the longer values.

    >>> x, empty = model.weights["embedding"][model.encode("Once upon")], np.zeros((3, 0, 64))
    >>> x, keys, values = cached_block(x, model.weights["layers"][0], model.config, empty, empty)
    >>> x.shape, keys.shape, values.shape
    ((2, 576), (3, 2, 64), (3, 2, 64))

    See http://localhost:8501/cache
    """
    raise NotImplementedError


def cached_generate(ids, weights, config, count, choose):
    """The loop with a KV cache: the same tokens as generate gives, for far less work.

    Keep keys and values for each layer, empty at first. The first pass sends the whole prompt
    through every layer's cached_block. Each later pass sends only the newest token. The check
    counts the tokens that go through the layers.

    It takes and returns the same as generate.

    >>> ids = model.encode("The capital of France is")
    >>> model.decode(cached_generate(ids, model.weights, model.config, 2, np.argmax))
    ' Paris.'

    See http://localhost:8501/cache
    """
    raise NotImplementedError


# Part 2: a faster engine


def quantize(blocks, bits):
    """Store each block of weights as small integers and one scale, so that less memory is read.

    A block's scale is its largest absolute weight, divided by 2^(bits - 1) - 1. Each integer is
    weight / scale, rounded to the nearest. A block of zeros has the scale 0 and integers 0. With 8
    bits, this is the format Q8_0.

    blocks: [block, weight]. Returns two arrays: the integers [block, weight], the scales [block].

    >>> integers, scales = quantize(np.array([[1.0, -3.5, 0.4]]), 4)
    >>> integers.astype(int).tolist(), scales.tolist()
    ([[2, -7, 1]], [0.5])

    See http://localhost:8501/quantization
    """
    raise NotImplementedError


def tiled_attention(q, k, v, tile):
    """The result of attention without its whole grid of scores, which is FlashAttention's idea.

    Read the keys and values `tile` at a time. For each query keep the largest score so far, the
    sum of e^(score - largest), and the sum of e^(score - largest) * value. When the largest score
    rises, scale both sums down to match. Divide at the end. The check counts the memory in use.

    q, k, v and the result are as in attention. The last tile may be shorter.

    >>> v = np.array([[[2.0], [4.0], [9.0]]])
    >>> tiled_attention(np.zeros((1, 2, 1)), np.ones((1, 3, 1)), v, 2).round(3).tolist()
    [[[3.0], [5.0]]]

    See http://localhost:8501/attention?view=tiles
    """
    raise NotImplementedError


def accept_draft(drafted, draft, target, randoms):
    """Speculative decoding: a small model has drafted tokens, and the target model judges them.

    Accept token i if randoms[i] < its target probability / its draft probability. Stop at the
    first rejection: the next token is then sampled from max(target - draft, 0) of that row, scaled
    to add up to 1. If all are accepted, it is sampled from the target's last row.

    drafted: a list of n ids. draft: [n, vocab]. target: [n + 1, vocab]. randoms: [n].
    Returns how many tokens are accepted, and the next token's probabilities [vocab].

    >>> draft, target = np.array([[0.8, 0.2]]), np.array([[0.4, 0.6], [0.5, 0.5]])
    >>> accepted, probabilities = accept_draft([0], draft, target, np.array([0.7]))
    >>> int(accepted), probabilities.tolist()
    (0, [0.0, 1.0])

    See http://localhost:8501/speculation
    """
    raise NotImplementedError


def paged_cache(pool, table, free, length, rows):
    """Store a sequence's new rows in blocks that all sequences share, so that no memory lies idle.

    The table lists this sequence's blocks in order, and `length` rows are stored in them. Write
    the new rows after those. Only when a row has no room, move the first block of `free` to the
    end of the table. This function must change pool, table and free in place.

    pool: [block, slot, width]. table, free: lists of block numbers. rows: [new token, width].
    Returns all of the sequence's rows in order, [length + new token, width].

    >>> pool, table, free = np.zeros((3, 2, 1)), [], [2, 0, 1]
    >>> paged_cache(pool, table, free, 0, np.array([[7.0], [8.0], [9.0]])).tolist()
    [[7.0], [8.0], [9.0]]
    >>> table, free, pool[:, :, 0].tolist()
    ([2, 0], [1], [[9.0, 0.0], [0.0, 0.0], [7.0, 8.0]])

    See http://localhost:8501/serving
    """
    raise NotImplementedError


def main():
    """Write the same text as `tokenwalk trace` does with these options, using your functions."""
    import tokenwalk  # only for the weights and the tokenizer

    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("prompt", nargs="?", default="Once upon a time")
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-new-tokens", type=int, default=30, dest="count")
    given = parser.parse_args()
    model, randoms = tokenwalk.load_arrays(), np.random.default_rng(given.seed)
    if not (ids := model.encode(given.prompt)):
        parser.error("The prompt is empty.")

    def choose(logits):
        return sample(sample_probabilities(logits, given.temperature, 0, 1.0), randoms.random())

    try:
        new = cached_generate(ids, model.weights, model.config, given.count, choose)
    except NotImplementedError:
        parser.error("Part 1 is not finished. To see what is left, run: tokenwalk check engine.py")
    print(given.prompt + model.decode(new))


if __name__ == "__main__":
    main()
