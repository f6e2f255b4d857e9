"""A right solution in another style than ours: float64, loops, einsum, helpers and a class."""

import math
from dataclasses import dataclass

import numpy
from numpy import einsum


def softmax(scores, axis=-1):
    scores = numpy.asarray(scores, dtype=numpy.float64)
    return numpy.apply_along_axis(_one_row, axis, scores)


def _one_row(row):
    top = max(row)
    powers = [math.exp(score - top) for score in row]
    total = math.fsum(powers)
    return [power / total for power in powers]


def rms_norm(x, gain, eps):
    rows = [row / math.sqrt(row @ row / len(row) + eps) for row in x.astype(float)]
    return numpy.array(rows) * gain


def rope(x, positions, theta):
    out, width = numpy.zeros(x.shape), x.shape[2]
    for t, position in enumerate(positions):
        for i in range(width // 2):
            j = i + width // 2
            turn = numpy.exp(1j * position / theta ** (2 * i / width))
            point = (x[:, t, i] + 1j * x[:, t, j]) * turn
            out[:, t, i], out[:, t, j] = point.real, point.imag
    return out


def attention(q, k, v):
    out = numpy.zeros(q.shape)
    for head in range(len(q)):
        shared = head * len(k) // len(q)
        for i, query in enumerate(q[head]):
            seen = k.shape[1] - q.shape[1] + i + 1
            scores = einsum("kd,d->k", k[shared, :seen], query) / math.sqrt(len(query))
            out[head, i] = softmax(scores=scores, axis=-1) @ v[shared, :seen]
    return out


def ffn(x, gate, up, down):
    z = einsum("td,fd->tf", x, gate)
    bent = z * 0.5 * (1 + numpy.tanh(z / 2))
    return einsum("tf,df->td", bent * einsum("td,fd->tf", x, up), down)


def block(x, layer, config):
    nothing = numpy.empty((config["n_kv_heads"], 0, config["d_head"]))
    return cached_block(x, layer, config, nothing, nothing)[0]


def cached_block(x, layer, config, keys, values):
    def heads(name):
        matrix = layer[name].reshape(-1, config["d_head"], x.shape[1])
        return einsum("td,hed->hte", normed, matrix)

    normed = rms_norm(x, gain=layer["attention_norm"], eps=config["eps"])
    positions = numpy.arange(len(x)) + len(keys[0])
    keys = numpy.append(keys, rope(heads("key"), positions, config["theta"]), 1)
    values = numpy.append(values, heads("value"), 1)
    mixed = attention(rope(heads("query"), positions, config["theta"]), keys, values)
    middle = x + numpy.hstack(list(mixed)) @ layer["output"].T
    added = ffn(
        rms_norm(middle, layer["ffn_norm"], config["eps"]),
        layer["gate"],
        layer["up"],
        layer["down"],
    )
    return [middle + added, keys, values]


def forward(ids, weights, config):
    x = numpy.stack([weights["embedding"][token] for token in ids])
    for number in range(len(weights["layers"])):
        x = block(x, weights["layers"][number], config)
    return _logits(x, weights, config)


def _logits(x, weights, config):
    return numpy.inner(rms_norm(x, weights["final_norm"], config["eps"]), weights["unembedding"])


def sample_probabilities(logits, temperature, top_k, top_p):
    out = numpy.zeros(len(logits))
    ranked = sorted(range(len(logits)), key=lambda token: -logits[token])[: top_k or None]
    if not temperature:
        out[ranked[0]] = 1
        return out
    for token, share in zip(ranked, softmax(logits[ranked] / temperature), strict=True):
        out[token] = share
        if out.sum() >= top_p:
            break
    return out / out.sum()


def sample(probabilities, random):
    for token in numpy.argsort(probabilities)[::-1]:
        random -= probabilities[token]
        if random < 0:
            break
    return token


def generate(ids, weights, config, count, choose):
    text = numpy.array(ids)
    for _ in range(count):
        text = numpy.append(text, choose(forward(text, weights, config)[-1]))
        if text[-1] in config["stop_ids"]:
            break
    return text[len(ids) :]


@dataclass
class Decoder:
    weights: dict
    config: dict
    stored: dict

    def feed(self, ids):
        x = self.weights["embedding"].take(ids, axis=0)
        nothing = numpy.empty((self.config["n_kv_heads"], 0, self.config["d_head"]))
        for number, layer in enumerate(self.weights["layers"]):
            x, k, v = cached_block(x, layer, self.config, *self.stored.get(number, [nothing] * 2))
            self.stored[number] = k, v
        return _logits(x, self.weights, self.config)[-1]


def cached_generate(ids, weights, config, count, choose):
    decoder, new = Decoder(weights, config, {}), []
    for token in ids:  # one token at a time, and one step more than is needed
        logits = decoder.feed([token])
    token = choose(logits)
    while len(new) < count and not set(new) & set(config["stop_ids"]):
        new.append(token)
        token = choose(decoder.feed([token]))
    return new


def quantize(blocks, bits):
    scales = [max(abs(float(weight)) for weight in row) / ((1 << bits - 1) - 1) for row in blocks]
    integers = [
        [round(float(weight) / scale) if scale else 0 for weight in row]
        for row, scale in zip(blocks, scales, strict=True)
    ]
    return numpy.array(integers, numpy.int8), numpy.array(scales)


def tiled_attention(q, k, v, tile):
    k, v = (numpy.repeat(x.astype(float), len(q) // len(x), axis=0) for x in (k, v))
    out = numpy.zeros(q.shape)
    for head, i in numpy.ndindex(q.shape[:2]):
        seen, log_total = k.shape[1] - q.shape[1] + i + 1, -math.inf
        for start in range(0, seen, tile):
            part = slice(start, min(start + tile, seen))
            scores = k[head, part] @ q[head, i] / math.sqrt(q.shape[2])
            before, log_total = log_total, numpy.logaddexp.reduce([log_total, *scores])
            out[head, i] *= math.exp(before - log_total)
            out[head, i] += numpy.exp(scores - log_total) @ v[head, part]
    return out


def accept_draft(drafted, draft, target, randoms):
    rows = numpy.arange(len(drafted))
    kept = randoms * draft[rows, drafted] < target[rows, drafted]
    count = kept.cumprod().sum()
    rest = (target[count] - (0 if kept.all() else draft[count])).clip(0)
    return count, rest / rest.sum()


def paged_cache(pool, table, free, length, rows):
    for row in rows:
        page, slot = divmod(length, len(pool[0]))
        if page == len(table):
            table += free[:1]
            del free[0]
        pool[table[page], slot] = row
        length += 1
    return numpy.concatenate([pool[page] for page in table])[:length]
