"""The embeddings page: its numbers against transformers' model, and what its controls do."""

import pytest
import torch

from inference import InputError
from inference.analyses.embeddings import token_map, two_contexts
from tests.support import BARKING, TOKEN, close, numbers


@pytest.mark.slow
def test_embeddings(page, reference, model, ids, expected, open_run):
    screen, table = (
        page("embeddings", open="contexts"),
        reference(model).get_input_embeddings().weight,
    )
    token = ids[TOKEN]
    close(screen.figure("Rows of the").data[0].z, table[token - 4 : token + 5, :20], 1e-6)
    cosines = torch.cosine_similarity(table, table[token][None]).topk(10).values[1:]
    close(screen.figure("most similar").data[0].x, cosines, 1e-4)
    sentences = ("We fished from the muddy river bank", "She paid the cheque into her bank")
    a, b = (
        torch.cat(expected(model, open_run(model, s).ids).hidden_states)[:-1, -1] for s in sentences
    )
    close(screen.figure("layer by layer").data[0].y[:-1], torch.cosine_similarity(a, b), 1e-4)


def test_the_map_keeps_the_variance_it_claims(open_run, reference, model):

    found = token_map(open_run(model, BARKING), range(8))
    rows = reference(model).get_input_embeddings().weight[[t.id for t in found.tokens]].double()
    spectrum = torch.linalg.eigvalsh(rows.T.cov()).flip(0)
    close(found.variance_kept, spectrum[:2] / spectrum.sum(), 1e-6)
    close(
        found.points.var(axis=0) / rows.var(0, correction=0).sum().item(), found.variance_kept, 1e-6
    )


@pytest.mark.parametrize(
    ("word", "sentence", "label"),
    [
        ("bat", "The bat won the battle", "·bat"),
        ("bat", "bat, acrobat", "bat"),
        ("cat", "The cat's scatter", "·cat"),
        ("の", "猫の上", "の"),
    ],
)
def test_a_word_is_found_only_as_a_word_of_its_own(open_run, tiny, word, sentence, label):
    assert two_contexts(open_run(tiny), word, sentence, sentence).tokens[0].label == label
    with pytest.raises(InputError, match="as a word of its own"):
        two_contexts(open_run(tiny), "bat", "The battle", "A bat")


@pytest.mark.slow
def test_the_cards_give_the_numbers_of_the_picture(screens, model):
    screen = screens("embeddings", model=model, card=2)
    close(numbers(screen.all("words")[0].text)[-1], screen.figure("similar").data[0].x[0], 0.005)
    screen = screens("embeddings", model=model, card=4, view="contexts")
    line = screen.figure("layer by layer").data[0].y
    close(numbers(screen.all("words")[0].text), [line[0], min(line)], 0.005)
