"""How long each view of the why page takes on a new prompt of 32 tokens, through the real engine.

python -m benchmarks.why [--device cuda] [--repeats N]
"""

import statistics
import sys
import time
from urllib.parse import urlencode

from benchmarks.common import machine, parser_with_device, spread
from inference import DEFAULT_MODEL, Run
from inference.analyses.outline import outline, warm
from inference.engine import Engine
from pages import MENU, PAGES
from ui.host.site import Site
from ui.state.launch import Launch

TARGET, TOKENS = 3.0, 32
# Every word is one token, which is the most work for the words view. A new first word leaves
# nothing to reuse.
TEXT = (
    " week my sister flew across the ocean to see a very old friend from school, and on the long"
    " way home she read that the largest city in Australia is"
)
FIRST_WORDS = (
    "Last This That One Each Every Next Some Another Any The A Which What Her His Our Their My Your"
    " First Second Third Good Bad New Long Short Big Small Great Old Best Full Half Late Early Hot"
    " Cold Dark"
)
VIEWS = {
    "two answers": {},
    "two answers, of several tokens": {"expect": "Sydney, by far"},
    "which words": {"view": "words"},
    "which layers": {"view": "layers"},
    "which layers, a part off": {"view": "layers", "off": "28.ffn"},
    "two runs": {"view": "compare", "zero_heads": "13.8"},
    "repeats": {"view": "repeat"},
    "training": {"view": "train"},
}


def seconds_for(site, params):
    start = time.perf_counter()
    while (reply := site.respond(PAGES["why"], params, "benchmark")).waiting:
        pass
    alerts = [n.text for n in reply.screen.descendants() if n.attributes.get("role") == "alert"]
    assert not alerts, alerts
    return time.perf_counter() - start


def main():
    parser = parser_with_device(__doc__)
    parser.add_argument("--repeats", type=int, choices=range(1, 6), default=5)
    options = parser.parse_args()
    engine = Engine(options.device, allowed=[DEFAULT_MODEL])
    site, words, slowest = Site(MENU, engine, Launch((DEFAULT_MODEL,))), FIRST_WORDS.split(), 0
    print(machine(options.device))
    try:
        engine.ask(warm, Run())
        for name, view in VIEWS.items():
            seconds = []
            for _ in range(options.repeats):
                prompt = words.pop() + TEXT
                assert len(engine.ask(outline, Run(prompt=prompt)).tokens) == TOKENS, prompt
                pinned = {"pinned": urlencode({"prompt": prompt})}
                seconds += [
                    seconds_for(site, {"prompt": prompt, "expect": "Sydney"} | pinned | view)
                ]
            print(f"  {name:<34}{spread(seconds)}", flush=True)
            slowest = max(slowest, statistics.median(seconds))
    finally:
        engine.close()
    print(f"{'Every' if slowest <= TARGET else 'NOT every'} view answers within {TARGET:g} s.")
    return 0 if slowest <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
