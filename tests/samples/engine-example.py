"""The file behind the build page's example: two exercises pass, and two have a common mistake.

tokenwalk check tests/samples/engine-example.py --results lessons/exercises/example.json
"""

import numpy as np


def softmax(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def rms_norm(x, gain, eps):
    return gain * x / np.sqrt(np.mean(x**2, axis=-1, keepdims=True) + eps)


def rope(x, positions, theta):
    d_head = x.shape[-1]
    angles = positions[:, None] * theta ** (-np.arange(0, d_head, 2) / d_head)
    a, b, out = x[..., 0::2], x[..., 1::2], np.empty_like(x)
    out[..., 0::2] = a * np.cos(angles) - b * np.sin(angles)
    out[..., 1::2] = a * np.sin(angles) + b * np.cos(angles)
    return out


def attention(q, k, v):
    k, v = (np.tile(x, (len(q) // len(k), 1, 1)) for x in (k, v))
    scores = q @ k.transpose(0, 2, 1) / q.shape[-1] ** 0.5
    visible = np.tri(q.shape[1], k.shape[1], k.shape[1] - q.shape[1], dtype=bool)
    return softmax(np.where(visible, scores, -np.inf)) @ v
