"""The two bursts that take the most memory: 30 visitors pick widths, and 30 upload a photo each.

python -m benchmarks.heavy_bursts [widths] [pictures]
"""

import asyncio
import base64
import io
import itertools
import random
import statistics
import time
from contextlib import AsyncExitStack

import numpy as np
from PIL import Image

from benchmarks.bursts import SPREAD
from benchmarks.common import PeakMemory, machine, parser_with_device
from benchmarks.load import CODE, Visitor, connected
from inference.run import DEFAULT_MODEL, VISION_MODEL
from tests.driving import AS_ON_A_MAC, Server


def widths(count):
    chosen = itertools.islice(itertools.cycle((2, 3, 4, 5, 6, 8)), count)
    return "quantization", [{"view": "model", "bits": str(bits)} for bits in chosen]


def pictures(count):
    """Each has 12 megapixels, as a phone's."""

    def photo(seed):
        colours = np.random.default_rng(seed).integers(256, size=(30, 40, 3), dtype=np.uint8)
        Image.fromarray(colours).resize((4000, 3000)).save(file := io.BytesIO(), "JPEG")
        return base64.b64encode(file.getvalue()).decode()

    return "multimodal", [{"picture_file": photo(seed)} for seed in range(count)]


async def burst(server, page, links):
    async def press(visitor, link, delay):
        await asyncio.sleep(delay)
        visitor.params = link
        was_told = any([b"in the queue" in text async for text in visitor.screens()])
        assert ("picture_file" in link) == ("pictures" in visitor.params), "the photo was not used"
        return time.perf_counter() - start, was_told

    async with AsyncExitStack() as stack:
        sockets = [await stack.enter_async_context(connected(server.port)) for _ in (0, *links)]
        typist, *visitors = (Visitor(socket, random.Random(0)) for socket in sockets)
        typist.page, meanwhile = "logits", []
        await typist.act("prompt")
        for visitor in visitors:
            visitor.page = page
            await visitor.complete()
        start, gap = time.perf_counter(), SPREAD / len(links)
        presses = (press(x, links[i], i * gap) for i, x in enumerate(visitors))
        work = asyncio.ensure_future(asyncio.gather(*presses))
        while not work.done():
            meanwhile.append(await typist.act("prompt"))
            await asyncio.wait([work], timeout=3)
    seconds, told = zip(*work.result(), strict=True)
    print(
        f"{page}: the first is done after {min(seconds):.1f} s and the last after"
        f" {max(seconds):.1f} s; {sum(told)} saw their place in the queue\n  another visitor's"
        f" prompts: median {statistics.median(meanwhile):.2f} s, worst {max(meanwhile):.2f} s"
    )


def main():
    parts = {part.__name__: part for part in (widths, pictures)}
    parser = parser_with_device(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--visitors", type=int, default=30)
    arguments = parser.parse_args()
    print(machine(arguments.device))
    for name in arguments.parts:
        page, links = parts[name](arguments.visitors)
        words = ["--device", arguments.device, "--host", "127.0.0.1", "--join-code", CODE]
        words += ["--model", DEFAULT_MODEL, *["--model", VISION_MODEL] * (name == "pictures")]
        with Server(*words, command=AS_ON_A_MAC) as server:
            server.wait_for_engine()
            with PeakMemory(server.family) as memory:
                asyncio.run(burst(server, page, links))
            print(f"  peak memory {memory}", flush=True)


if __name__ == "__main__":
    main()
