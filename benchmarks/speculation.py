"""What speculative decoding gains: the same greedy tokens, in turns with and without it.

python -m benchmarks.speculation [--pair]
"""

from functools import partial

import torch

from benchmarks.common import in_turns, machine, parser_with_device, seconds_of
from inference import DEFAULT_MODEL, Run, Sampling, Workbench
from inference.decoding.decoder import Decoder
from inference.decoding.generation import generate
from inference.session.speculating import DRAFT_LENGTH, LOOKUP, speculative_draws

LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
PASSAGE = (
    "The keeper climbed the stairs of the old tower every evening, lit the lamp at the top, and"
    " watched the ships pass on their way to the harbour. In winter the wind was so strong that he"
    " had to hold the rail with both hands. He wrote the name of each ship in a thick green book,"
    " and in the morning he slept until noon."
)
TASKS = {
    "copying": f"Original: {PASSAGE}\nExact copy: The keeper",
    "counting, where nothing repeats": "Count: one, two, three, four, five,",
}


def one_by_one(walk):
    decoder = Decoder.fresh(walk.model, walk.run.edits)
    return [step.ids[-1] for step in generate(walk, decoder.next_logits)]


def speculating(walk, drafter, length):
    return speculative_draws(walk.afresh(), walk.run.max_new_tokens, drafter, length)


def compare(title, walk, drafter, length, repeats):
    """Each side starts from nothing, so the times include reading the prompt."""
    done, plain = speculating(walk, drafter, length), one_by_one(walk)
    assert [draw.token for draw in done.draws] == plain, "the greedy texts differ"
    print(
        f"{title}: {len(plain)} tokens in {done.target_passes} passes"
        f" ({len(plain) / done.target_passes:.2f} per pass),"
        f" {done.accepted} of {done.drafted} guesses accepted"
    )
    contestants = {
        f"up to {length} guesses per pass": partial(seconds_of, speculating, walk, drafter, length),
        "one token per pass": partial(seconds_of, one_by_one, walk),
    }
    in_turns(contestants, repeats)


def main():
    parser = parser_with_device(__doc__)
    parser.add_argument("--pair", action="store_true", help=f"also draft for {LARGER} (690 MB)")
    parser.add_argument("--draft-tokens", type=int, default=DRAFT_LENGTH)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"{machine(options.device)}, {torch.get_num_threads()} threads")
    bench, greedy = Workbench(options.device), Sampling(temperature=0)
    for model, drafter in [(DEFAULT_MODEL, LOOKUP)] + [(LARGER, DEFAULT_MODEL)] * options.pair:
        print(f"\n{model}, drafted by {drafter}")
        for title, prompt in TASKS.items():
            walk = bench.open(Run(model, prompt, sampling=greedy, max_new_tokens=options.tokens))
            compare(title, walk, drafter, options.draft_tokens, options.repeats)


if __name__ == "__main__":
    main()
