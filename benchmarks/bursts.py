"""A class that is told what to press: 30 visitors do the same within two seconds.

Then one visitor sends a large schema, and one loads a second model, while another keeps typing
prompts. The visitors are those of `benchmarks.load`. A burst lasts from its first press until its
last page is complete.
"""

import asyncio
import json
import random
import statistics
import time
from contextlib import AsyncExitStack

from benchmarks import batch
from benchmarks.common import CpuShares, machine, parser_with_device
from benchmarks.load import CODE, Visitor, connected
from inference.engine import Engine
from tests.driving import AS_ON_A_MAC, Server

SPREAD, TOKENS = 2, 60  # seconds, and tokens to generate
SAME = {
    "prompt": "When Mary and John went to the store on a rainy Tuesday morning, they met an old"
    " friend from school, and after a long talk John gave a drink to"
}


def own():
    return {"prompt": batch.prompt(), "logit_bias": f"{batch.STOP_TOKEN}=ban"}


def large_schema():
    """The time to build its grammar grows with the square of the number of optional keys."""
    fields = {f"f{i}": {"type": "string"} for i in range(6000)}
    return json.dumps({"type": "object", "properties": fields}, separators=(",", ":"))


async def burst(server, visitors, name, page, params, pressed, milestone=None):
    """Each begins on the logits page with `params()`. `milestone` is a text on the way."""
    for visitor in visitors:
        visitor.page, visitor.params = "logits", params()
    await asyncio.gather(*(visitor.complete() for visitor in visitors))
    await asyncio.sleep(3)  # so that the engine sees a new crowd arrive

    async def press(visitor, delay):
        await asyncio.sleep(delay)
        visitor.page, visitor.params, seen = page, visitor.params | pressed, None
        async for text in visitor.screens():
            if milestone and seen is None and milestone in text:
                seen = time.perf_counter() - start
        assert len(visitor.params.get("ids", "").split(".")) >= int(pressed.get("until", 0))
        return seen

    with CpuShares(server) as shares:
        start, gap = time.perf_counter(), SPREAD / len(visitors)
        seen = await asyncio.gather(*(press(x, i * gap) for i, x in enumerate(visitors)))
        seconds = time.perf_counter() - start
    on_the_way = f" (the estimate after {max(seen):.1f} s)" if milestone else ""
    print(f"{name:<44}{seconds:5.1f} s{on_the_way}\n  {shares}", flush=True)
    return seconds


async def bursts(server, count, alone):
    async with AsyncExitStack() as stack:
        sockets = [await stack.enter_async_context(connected(server.port)) for _ in range(count)]
        room = server, [Visitor(socket, None) for socket in sockets]
        run = await burst(
            *room, f"Run, {TOKENS} tokens, own prompts", "generate", own, {"until": str(TOKENS)}
        )
        print(f"  {run / alone:.2f} × the batch benchmark's {alone:.1f} s for those tokens")
        await burst(*room, "Switch the cache off, the same prompt", "cache", dict, {"view": "off"})
        await burst(*room, "The timing page, the same prompt", "timing", dict, {})
        await burst(*room, "The timing page, own prompts", "timing", own, {})
        sweep = {"view": "edit", "open": "sweep"}
        name = "Try every head, the same 32 tokens"
        await burst(*room, name, "experiments", SAME.copy, sweep, b"An estimate")


async def beside(server, name, page, params):
    """What another visitor's new prompts take, first alone and then beside this work."""
    async with connected(server.port) as one, connected(server.port) as other:
        heavy, typist = Visitor(one, None), Visitor(other, random.Random(name))
        heavy.page, heavy.params, typist.page = page, params, "logits"
        alone, meanwhile = [await typist.act("prompt") for _ in range(6)][1:], []
        start, work = time.perf_counter(), asyncio.ensure_future(heavy.complete())
        while not work.done():
            meanwhile.append(await typist.act("prompt"))
            await asyncio.wait([work], timeout=0.2)
        refusal = f", refused: {work.exception()}" if work.exception() else ""
    print(
        f"{name:<44}{time.perf_counter() - start:5.1f} s{refusal}\n  another visitor's"
        f" {len(meanwhile)} prompts meanwhile: median {statistics.median(meanwhile):.2f} s, worst"
        f" {max(meanwhile):.2f} s; alone {statistics.median(alone):.2f} s",
        flush=True,
    )


def batch_seconds(device, count):
    engine = Engine(device)
    seconds = [batch.all_at_once(engine, count, tokens) for tokens in (4, TOKENS)]
    engine.close()
    return seconds[-1]


def main():
    parser = parser_with_device(__doc__)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--second-model", default="openai-community/gpt2")
    arguments = parser.parse_args()
    device, count = arguments.device, arguments.visitors
    print(f"{machine(device)}\n{count} visitors within {SPREAD} s")
    alone = batch_seconds(device, count)
    with Server(
        "--device", device, "--host", "127.0.0.1", "--join-code", CODE, command=AS_ON_A_MAC
    ) as server:
        asyncio.run(bursts(server.wait_for_engine(), count, alone))
        schema = {"schema": large_schema(), "until": "1"}
        asyncio.run(beside(server, "A large schema", "sampler", schema))
    with Server("--device", device) as single:  # a class loads all of its models at the start
        model = {"model": arguments.second_model}
        asyncio.run(beside(single.wait_for_engine(), "Loading a second model", "", model))
    assert "Traceback" not in server.output + single.output, server.output + single.output


if __name__ == "__main__":
    main()
