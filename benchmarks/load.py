"""A class on loopback: visitors with a websocket each, acting every 5 to 10 seconds.

python -m benchmarks.load                                     30 visitors for 15 minutes
python -m benchmarks.load --minutes 1 --visitors 60 100 300   where it breaks

They speak Streamlit's protocol, as a browser does, but draw nothing. An action is timed until its
page is complete, with no progress bar left; a generation, until its first new token shows.
"""

import asyncio
import json
import random
import time
from collections import defaultdict
from urllib.parse import urlencode

import numpy as np
from streamlit.components.v2.bidi_component.main import _make_trigger_id
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from benchmarks.common import CpuShares, machine, parser_with_device
from pages import PAGES
from tests.driving import AS_ON_A_MAC, Server

LONGEST_QUERY = 2**19  # characters; Streamlit drops a longer one
CODE = "LOAD-TEST"
GIVE_UP = 60  # seconds
ACTIONS = {"page": 40, "prompt": 20, "focus": 15, "next token": 10, "sampler": 10, "10 tokens": 5}
WORDS = (
    "a the my old red small quiet river garden doctor window teacher engine letter morning city dog"
    " found opened carried wrote saw left before after under with because and then it was very"
)


class Visitor:
    def __init__(self, socket, chance):
        self.socket, self.chance = socket, chance
        self.page, self.params, self.shared = "", {}, ()
        self.component = self.page_hash = ""  # as Streamlit names what is on screen

    async def act(self, kind):
        """The seconds until the result shows."""
        chance, drawn = self.chance, self.drawn()
        if kind == "page":
            self.page = chance.choice(list(PAGES))
            self.params = {name: x for name, x in self.params.items() if name in self.shared}
        elif kind == "prompt":
            words = chance.choices(WORDS.split(), k=chance.randint(4, 32))
            self.params = {"prompt": " ".join(words).capitalize()}
        elif kind == "focus":
            self.params |= {"layer": str(chance.randrange(30)), "head": str(chance.randrange(9))}
        elif kind == "sampler":
            self.params |= {"temperature": f"{chance.uniform(0.2, 1.5):.2f}"}
        else:
            self.params |= {"until": str(drawn + (1 if kind == "next token" else 10))}
        return await self.complete()

    async def complete(self):
        start, shown = time.perf_counter(), None
        async for text in self.screens():
            if shown is None and b'"class":"progress"' not in text:
                shown = time.perf_counter() - start
        return shown

    async def screens(self):
        """Each reply on the way to the finished page."""
        while True:
            reply, text = await self.ask()
            self.params, self.shared = reply["params"], reply["sharedKeys"]
            if b'"role":"alert"' in text:
                raise ValueError(
                    text.partition(b'"role":"alert"')[2][:120].decode(errors="replace")
                )
            yield text
            if not reply["next"]:
                return
            await asyncio.sleep(reply["next"]["after"])

    def drawn(self):
        return len(self.params["ids"].split(".")) if "ids" in self.params else 0

    async def ask(self):
        request, message, data = BackMsg(), ForwardMsg(), None
        if len(query := urlencode(self.params)) <= LONGEST_QUERY:
            request.rerun_script.query_string = query
        else:  # such as a picture, which a browser posts through the component on its screen
            post = request.rerun_script.widget_states.widgets.add()
            request.rerun_script.page_script_hash = self.page_hash
            post.id = _make_trigger_id(self.component, "events")
            post.json_trigger_value = json.dumps(
                {"event": "post", "value": {"params": self.params}}
            )
        request.rerun_script.page_name = self.page
        await self.socket.send(request.SerializeToString())
        while message.WhichOneof("type") != "script_finished":
            message.ParseFromString(await self.socket.recv())
            self.page_hash = message.navigation.page_script_hash or self.page_hash
            if (component := message.delta.new_element.bidi_component).bytes:
                data, self.component = component.bytes, component.id
        if data is None or (reply := json.loads(data))["page"] != self.page:
            raise ValueError("the page did not come")
        return reply, data


def connected(port):
    address = f"ws://127.0.0.1:{port}/_stcore/stream?join={CODE}"
    options = {"max_size": None, "proxy": None, "open_timeout": GIVE_UP, "ping_interval": None}
    return connect(address, subprotocols=["streamlit"], **options)


async def attend(port, seed, end, seconds, errors):
    chance = random.Random(seed)
    await asyncio.sleep(chance.uniform(0, 7.5))
    try:
        async with connected(port) as socket:
            visitor, kind = Visitor(socket, chance), "prompt"
            while (now := time.monotonic()) < end:
                try:
                    taken = await asyncio.wait_for(visitor.act(kind), GIVE_UP)
                    seconds[visitor.page or "overview"].append(taken)
                except ValueError as error:
                    errors.append(f"/{visitor.page}: {error}")
                await asyncio.sleep(min(now + chance.uniform(5, 10), end) - time.monotonic())
                (kind,) = chance.choices(list(ACTIONS), list(ACTIONS.values()))
    except (OSError, WebSocketException) as error:  # a timeout among them
        errors.append(repr(error))


async def open_every_page(port):
    """As the lecturer has done before the class. The examples that all share are then computed."""
    async with connected(port) as socket:
        visitor = Visitor(socket, None)
        for page in PAGES:
            visitor.page, visitor.params = page, {}
            await visitor.complete()


async def run_class(server, visitors, minutes):
    seconds, errors, memory = defaultdict(list), [], []
    end = time.monotonic() + 60 * minutes
    seeds = (f"{visitors} {i}" for i in range(visitors))
    everyone = asyncio.gather(*(attend(server.port, x, end, seconds, errors) for x in seeds))
    family = server.family()
    with CpuShares(server) as shares:
        while not everyone.done():
            memory.append(sum(process.memory_info().rss for process in family) / 1e9)
            await asyncio.wait([everyone], timeout=1)
    everyone.result()
    taken = np.concatenate(list(seconds.values()))
    median, p95, worst = np.quantile(taken, [0.5, 0.95, 1])
    print(
        f"{visitors} visitors, {len(taken)} actions, {len(errors)} errors: median {median:.2f} s,"
        f" 95% within {p95:.2f} s, worst {worst:.1f} s; {np.mean(taken <= 2):.1%} within 2 s;"
        f" peak {max(memory):.2f} GB"
    )
    each = ", ".join(f"{who} {1000 * x / len(taken):.0f} ms" for who, x in shares.seconds.items())
    print(f"  {shares}\n  CPU per action: {each}")
    slowest = sorted(seconds, key=lambda page: -np.median(seconds[page]))[:8]
    print("  slowest medians:", ", ".join(f"{x} {np.median(seconds[x]):.2f} s" for x in slowest))
    by_minute = [np.median(memory[at : at + 60]) for at in range(0, len(memory) - 30, 60)]
    print("  GB, minute by minute:", " ".join(f"{x:.2f}" for x in by_minute), flush=True)
    for error in sorted(set(errors))[:5]:
        print(f"  {errors.count(error)} × {error}")


def main():
    parser = parser_with_device(__doc__)
    parser.add_argument("--visitors", type=int, nargs="+", default=[30])
    parser.add_argument("--minutes", type=float, default=15)
    arguments = parser.parse_args()
    device = arguments.device
    print(machine(device))
    with Server(
        "--device", device, "--host", "127.0.0.1", "--join-code", CODE, command=AS_ON_A_MAC
    ) as server:
        for visitors in arguments.visitors:
            asyncio.run(open_every_page(server.wait_for_engine().port))
            asyncio.run(run_class(server, visitors, arguments.minutes))
    assert "Traceback" not in server.output, server.output


if __name__ == "__main__":
    main()
