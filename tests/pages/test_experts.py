"""The experts page: its numbers against transformers' model, and what its controls do."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from inference import InputError
from inference.analyses.experts import experts_touched, picks, place, routing
from inference.analyses.recordings import RecordedRouting, record_routing, recorded, save
from inference.session.tensor_file import write_tensors
from inference.sizing.size import experts_reached
from tests.support import BARKING, close, numbers

pytestmark = pytest.mark.slow
VIEWS = [
    {"view": "token"},
    {"view": "grid"},
    {"view": "load"},
    {"view": "batch"},
    {"view": "devices"},
]


def routers_of(reference, ids):
    """[layer, token, expert] from transformers' own routers, and the logits."""
    seen = []
    routers = [m for m in reference.modules() if type(m).__name__.endswith("Router")]
    hooks = [m.register_forward_hook(lambda _, __, out: seen.append(out[0])) for m in routers]
    logits = reference(torch.tensor([ids])).logits[0]
    for hook in hooks:
        hook.remove()
    return torch.stack(seen), logits


def test_the_experts_page_shows_transformers_routing(
    screens, family, open_run, reference, tmp_path
):
    model = family("qwen3_5_moe_text")
    walk = open_run(model, BARKING)
    scores, _ = routers_of(reference(model), walk.ids)
    screen = screens("experts", model=model, prompt=BARKING, layer=2, token=4, open="sum")
    close(screen.figure("router's score").data[0].y, scores[2, 4].softmax(-1), 1e-4)
    close(screen.sum("The sum")[0] + screen.sum("The shared")[0], screen.sum("The model")[0], 5e-3)
    firsts = screen.follow({"view": "grid"}).figure("each token in each").data[1].text
    assert [int(x) for x in firsts] == scores.argmax(-1).T.flatten().tolist()
    write_tensors(walk.trace, tmp_path / "t")
    tensors = load_file(tmp_path / "t")
    assert tensors["layers.1.experts"].tolist() == scores[1].topk(3).indices.tolist()
    assert {"layers.0.attn_weights", "layers.1.ffn_act"}.isdisjoint(tensors)


def test_overriding_a_pick_equals_the_same_swap_in_transformers(
    screens, family, open_run, reference
):
    model = family("mixtral")
    first, second = picks(open_run(model, BARKING))[1, 4]
    new = min({0, 1, 2} - {first, second})
    screen = screens("experts", model=model, prompt=BARKING, layer=1, token=4, swap=new)
    assert screen.params["reroute"] == f"1.4.{first}.{new}"

    def swap(_, __, out):
        chosen = out[2].clone()
        chosen[4, 0] = new
        return out[0], out[0].gather(-1, chosen).softmax(-1), chosen

    with reference(model).model.layers[1].mlp.gate.register_forward_hook(swap):
        wanted = reference(model)(torch.tensor([open_run(model, BARKING).ids])).logits[0, -1]
    after, before = (
        screen.figure(name).data[0].x for name in ("With your experts", "The next token")
    )
    close(after, wanted.softmax(-1).topk(3).values, 1e-6)
    assert not np.allclose(after, before, rtol=1e-4)


def test_batches_and_placement_on_known_routing():
    random = np.random.default_rng(0)
    uniform = np.argsort(random.random((20, 100, 128)))[..., :8]
    assert experts_touched(uniform, 16) == pytest.approx(experts_reached(128, 8, 16), rel=0.02)
    # Tokens 0 and 2 live on device 0, token 1 on device 1. Experts 0 and 1 are on device 0.
    found = place(np.array([[[0, 1], [0, 1], [2, 3]]]), 4, 2)
    assert (found.load.tolist(), found.sent.tolist()) == ([4, 2], [[0, 1], [1, 0]])


def card(screen):
    return screen.all("guide-card")[0].text


def test_a_dense_model_opens_on_granites_recorded_routing(screens, tiny):
    screen = screens("experts", model=tiny, example_layer=20, example_token=3, card=1, open="sum")
    assert "Recorded from Granite" in screen.all("origin")[0].text
    assert (screen.messages, screen.params["model"], screen.params["layer"]) == ([], tiny, "0")
    scores = np.array(screen.figure("router's score").data[0].y)
    close(scores.sum(), 1, 1e-5)
    assert f"expert {scores.argmax()} is the first choice" in card(screen)
    assert f"{scores.max():.1%}" in card(screen)
    assert "8 of 32 experts. A token uses 429 M of the 1.33 B" in screen.finding
    mix = screen.table("mix")
    assert list(mix["expert"]) == np.argsort(-scores)[:8].tolist()
    close(mix["weight × output"], np.multiply(mix["weight"], mix["output"]), 5.1e-5)
    close(screen.sum("The sum"), sum(mix["weight × output"]), 1e-9)
    close(screen.sum("The sum"), screen.sum("The model"), 2e-3)
    assert "A recording cannot be changed" in screen.follow({"swap": "1"}).messages[0]


def test_distinct_experts_against_batch_size_on_the_recording(screens, tiny):
    screen = screens("experts", model=tiny, view="batch", card=5, open="batches")
    real, uniform = screen.figure("against batch size").data
    assert (real.y[0], uniform.y[0], list(real.y)) == (8, 8, sorted(real.y))
    at_eight = real.y[list(real.x).index(8)]
    assert numbers(screen.finding)[2] == round(at_eight, 1)
    assert f"{at_eight:.1f} of the 32" in card(screen)
    close(screen.table("batches")["real routing"], real.y, 0)
    large = screen.figure("Qwen3").data[0]
    assert round(large.y[list(large.x).index(32)], 1) == 111.8


def test_the_cards_count_what_the_pictures_show(screens, tiny):
    screen = screens("experts", model=tiny, view="load", card=4)
    used = np.array([figure.data[0].y for figure in screen.figures.values()]) > 0
    assert f"{used.all(axis=0).sum()} of the 32" in card(screen)
    screen = screens("experts", model=tiny, view="grid", card=3)
    firsts = screen.figure("each token in each").data[1].text[12::24]
    assert f"10 tokens name {len(set(firsts))} different experts" in card(screen)


def test_a_recording_holds_transformers_routing(family, open_run, reference, tmp_path):
    walk = open_run(family("granitemoe"), "The dog")
    save(record_routing(walk), tmp_path)
    recording = recorded(RecordedRouting, tmp_path)
    scores, _ = routers_of(reference(family("granitemoe")), walk.ids)
    close(recording.scores, scores.softmax(-1), 1e-4)
    assert recording.chosen.tolist() == scores.topk(3).indices.tolist()
    assert recording.active_parameters == walk.info.active_parameters


def test_a_negative_layer_or_position_counts_from_the_end(family, open_run):
    walk = open_run(family("qwen3_moe"), BARKING)
    close(routing(walk, -1, -2).result, routing(walk, 2, len(walk.ids) - 2).result, 0)
    with pytest.raises(InputError, match="no layer -4"):
        routing(walk, -4, 0)
    with pytest.raises(InputError, match="has a dense FFN"):
        routing(walk, -2, 0)
