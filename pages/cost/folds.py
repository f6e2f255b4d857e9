"""Every known model side by side, a real layer in slices, and the formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd

from inference import Edits
from inference.analyses.split_layer import Partials, even_splits, split_layer
from inference.sizing.known import KNOWN
from inference.sizing.size import Size
from pages.cost.case import read_model, service_for, size_of
from pages.cost.options import SLICES
from ui.components import controls
from ui.components import widgets as w
from ui.components.tables import table
from ui.state.common_options import LAYER
from ui.state.options import Choice
from ui.state.page_visit import Visit
from ui.state.presets import short_name
from viz.markup import Node
from viz.numbers import fixed, operand

GIB = 2**30


def all_models(visit: Visit) -> Node:
    rows = []
    for name in dict.fromkeys([*KNOWN, read_model(visit)]):
        size = size_of(visit, name)
        plan = service_for(visit, size).replica
        rows.append(
            {
                "model": short_name(name),
                "parameters": size.parameters,
                "active": size.active_parameters,
                "KV bytes per token": size.kv_bytes_per_token * plan.cache_bits // 16,
                "weights, GiB": plan.weight_bytes / GIB,
                "sequence, GiB": size.sequence_bytes(plan.context, plan.cache_bits) / GIB,
                "largest batch": replace(plan, allowance=0).largest_batch,
                "weights": plan.weights.name,
                "note": _remarks(size),
            }
        )
    names = list(rows[0])
    formats = dict.fromkeys(names[1:4], ",") | dict.fromkeys(names[4:6], ",.2f")
    return w.stack(
        table(pd.DataFrame(rows), "models", formats),
        w.note(
            "Calculated with the GPUs and the tokens chosen above. The largest batch is"
            " what fits beside the weights alone."
        ),
    )


def _remarks(size: Size) -> str:
    counts = {
        "latent": sum(layer.latent for layer in size.layers),
        "sliding": sum(layer.window is not None for layer in size.layers),
        "recurrent": sum(layer.state_bytes > 0 for layer in size.layers),
    }
    return ", ".join(f"{count} {kind} layers" for kind, count in counts.items() if count)


def split(visit: Visit) -> Node:
    info, counts = visit.info, [str(n) for n in even_splits(visit.info)]
    if not counts:
        why = (
            "norms all of its heads together"
            if info.head_norm
            else "has no even split of its heads"
        )
        return w.say(f"{short_name(info.name)} {why}, so this page cannot cut it into slices.")
    slices = SLICES.among({n: f"{n} GPUs" for n in counts})
    layers = Choice(LAYER.name, LAYER.label).among(map(str, info.cached_layers))
    n_devices, layer = int(visit.read(slices)), info.nearest_cached_layer(visit.layer)
    found = visit.ask(split_layer, layer, visit.position, n_devices)
    return w.stack(
        w.say(
            f"Here layer {layer} of {short_name(info.name)} is really cut into {n_devices} slices,"
            " which take turns on this machine. Each computes its own vector for ",
            w.named(visit.token),
            " from its own weights. An all-reduce adds these vectors up: once after attention, and"
            " once after the FFN.",
            " Your edits are left out here." * (visit.run.edits != Edits()),
        ),
        w.row(
            controls.select(layers, str(layer)),
            controls.pills(slices, str(n_devices)),
        ),
        w.columns(
            "1fr 1fr",
            _adding_up("Attention, split by heads", found.attention, "attention"),
            _adding_up("The FFN, split by neurons", found.ffn, "ffn"),
        ),
    )


def _adding_up(title: str, found: Partials, colour: str) -> Node:
    reach = float(max(np.abs(found.results).max(), np.abs(found.recorded).max())) or None
    first = [round(float(x), 5) for x in found.results[:, 0]]
    terms = " + ".join([fixed(first[0], 5), *(operand(x, 5) for x in first[1:])])
    difference = float(np.abs(found.total - found.recorded).max())
    return w.stack(
        w.heading(title, "measured"),
        [
            w.vector(held, x, colour, reach)
            for held, x in zip(found.held, found.results, strict=True)
        ],
        w.vector("their sum", found.total, "generated", reach),
        w.vector("the whole layer", found.recorded, "stream", reach),
        w.formula(f"first number: {terms} = {fixed(sum(first), 5)}"),
        w.sums(
            ("First number, as the whole layer recorded it", fixed(float(found.recorded[0]), 5)),
            ("Largest difference in the vector, from rounding", f"{difference:.1e}"),
        ),
    )


def formulas(_: Visit) -> Node:
    return w.stack(
        w.heading("Memory"),
        w.formula(
            "weights       = Σ over matrices (parameters × bits ÷ 8 + scales)\n"
            "sequence      = Σ over layers (numbers cached per token × tokens kept) × bits ÷ 8"
            " + recurrent state\n"
            "largest batch = (device memory − weights − allowance) ÷ sequence, rounded down"
        ),
        w.say(
            "A quantized model keeps its embeddings, its output head and its norms in 16 bits. A"
            " layer caches a key and a value for each KV head or, with latent attention, one short"
            " vector in their place. A sliding window keeps only the last tokens. Linear attention"
            " and Mamba keep a recurrent state of fixed size. A GiB is 2³⁰ bytes and a GB is 10⁹:"
            " an H100 that is sold as 80 GB reports 81,559 MiB."
        ),
        w.heading("Time and price"),
        w.formula(
            "the bound  = Σ over parts max(bytes ÷ memory bandwidth, FLOP ÷ FLOP per second)\n"
            "throughput = users × tokens out ÷ (first token + (tokens out − 1) × time per token)\n"
            "price of a million = GPUs × price per hour ÷ 3,600 ÷ tokens per second × 1,000,000"
        ),
        w.say(
            "No server can beat the bound. The expected time adds what real servers lose, and the"
            " optimize page works it out. The price of output tokens includes the time of their"
            " prompts. The price of prompt tokens is for GPUs that do nothing but prefill. Both"
            " assume that the users keep the GPUs busy all day."
        ),
        w.heading("Several GPUs"),
        w.formula(
            "tensor:   2 all-reduces per layer; in each, a GPU sends 2 × (GPUs − 1) ÷ GPUs vectors"
            " per token\n"
            "pipeline: GPUs − 1 hand-overs, of one vector per token\n"
            "expert:   2 exchanges per layer; in each, a GPU sends k × (GPUs − 1) ÷ GPUs vectors"
            " per token"
        ),
        w.say(
            "Tensor parallelism makes each user's step shorter, because all GPUs read their shares"
            " at once. A KV head cannot be cut, so extra GPUs keep copies. In a pipeline, the users"
            " form one group per GPU, and each group visits the GPUs in turn. With expert"
            " parallelism, each GPU has its own users and a copy of everything but the experts."
        ),
    )
