"""A class that follows its teacher and votes, on loopback.

Each student holds both websockets, as a browser does, and draws nothing. A move is timed from the
teacher's request until a student has the whole screen. A vote is timed until its receipt; all
students vote within two seconds.
"""

import asyncio
import gzip
import json
import random
import time
from contextlib import AsyncExitStack
from itertools import groupby

import numpy as np
from websockets.asyncio.client import connect

from benchmarks.common import CpuShares, machine, parser_with_device
from benchmarks.load import CODE, Visitor, connected
from pages import PAGES as ALL_PAGES
from tests.driving import AS_ON_A_MAC, Server
from tests.rooms import cookies_from
from ui.host.open_files import raise_limit
from ui.state.texts.lesson_files import load_lessons

TEACHER = "LOAD-TEACHER"
PAGES = ("tokens", "embeddings", "qkv", "attention", "ffn", "residual", "logits", "sampler")


class Student:
    def __init__(self, port, cookies, line, visitor):
        self.port, self.cookies, self.line, self.visitor = port, cookies, line, visitor
        self.news, self.personal, self.was_shared = {}, {}, True

    async def ask(self, do, **fields):
        await self.line.send(json.dumps({"do": do, **fields}))
        while "receipt" not in (message := json.loads(await self.line.recv())):
            self.news = message
        assert message["problem"] is None, message

    async def hears(self, holds):
        while not holds(self.news):
            self.news = json.loads(await self.line.recv())

    async def follow(self, page, start):
        await self.hears(lambda news: (news.get("lead") or {}).get("page") == page)
        layout = ""
        if "lesson" in self.news["lead"]["params"]:  # their card is their own
            own = json.loads(await self.fetch("POST", body=json.dumps(self.personal)))
            layout, self.personal = own["layout"], own["personal"]
        if not (body := await self.fetch("GET", layout)):
            self.visitor.page, self.visitor.params = page, self.news["lead"]["params"]
            await self.visitor.complete()
        self.was_shared &= bool(body)
        seconds = time.perf_counter() - start
        return seconds, body

    async def fetch(self, method, layout="", body=""):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(
            f"{method} /tokenwalk-lead?layout={layout} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
            f"Connection: close\r\nAccept-Encoding: gzip\r\nCookie: {self.cookies}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        response = await reader.read()
        writer.close()
        head, _, content = response.partition(b"\r\n\r\n")
        return gzip.decompress(content) if b"content-encoding: gzip" in head else content

    async def vote(self, asked):
        await self.hears(lambda news: news.get("vote"))
        seen = time.perf_counter() - asked
        await asyncio.sleep(1 + 2 * random.random())
        start = time.perf_counter()
        await self.ask("vote", vote=self.news["vote"].split()[0], round=1, given="yes")
        return seen, time.perf_counter() - start


def show(name, seconds):
    median, p95, worst = np.quantile(seconds, [0.5, 0.95, 1])
    print(f"  {name:<38}median {median:.2f} s, 95% within {p95:.2f} s, worst {worst:.2f} s")


def views(in_lesson):
    """In a lesson, each step is on another page than the one before."""
    if not in_lesson:
        return [(page, {"prompt": f"On the {page}"}) for page in PAGES]
    steps = load_lessons(None, set(ALL_PAGES))["tour"].steps
    lesson = [
        (x.path, x.params | {"lesson": "tour", "lesson_step": str(i)}) for i, x in enumerate(steps)
    ]
    return [next(same) for _, same in groupby(lesson, key=lambda view: view[0])]


async def lecture(server, count, in_lesson):
    async with AsyncExitStack() as stack:

        async def join(query):
            cookies, port = cookies_from(f"{server.url}/?{query}"), server.port
            options = {"additional_headers": {"Cookie": cookies}, "proxy": None}
            line = connect(f"ws://127.0.0.1:{port}/tokenwalk-room", ping_interval=None, **options)
            sockets = [await stack.enter_async_context(x) for x in (line, connected(port))]
            return Student(port, cookies, sockets[0], Visitor(sockets[1], None))

        teacher = await join(f"teacher={TEACHER}")
        students, moves = [await join(f"join={CODE}") for _ in range(count)], []
        with CpuShares(server) as shares:
            for page, params in views(in_lesson):
                teacher.visitor.page, teacher.visitor.params = page, params
                await teacher.visitor.complete()
                start, view = time.perf_counter(), {"page": page, "params": teacher.visitor.params}
                leading = teacher.ask("lead", lead="one", **view)
                _, *found = await asyncio.gather(
                    leading, *(x.follow(page, start) for x in students)
                )
                moves += [seconds for seconds, _ in found]
                assert not found[0][1] or json.loads(found[0][1])["page"] == page
                await asyncio.sleep(2)
            start, asking = time.perf_counter(), teacher.ask("ask", question="Is this clear?")
            _, *votes = await asyncio.gather(asking, *(x.vote(start) for x in students))
        print(f"{count} students, of whom {sum(x.was_shared for x in students)} got shared screens")
        show("The teacher's move", moves)
        show("The question arrives", [seen for seen, _ in votes])
        show("A vote is counted", [counted for _, counted in votes])
        print(f"  {shares}")


def main():
    parser = parser_with_device(__doc__)
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--lesson", action="store_true", help="lead through the tour")
    arguments = parser.parse_args()
    print(machine(arguments.device))
    raise_limit()  # for the students. The server starts from 256
    codes = ("--join-code", CODE, "--teacher-code", TEACHER)
    with Server(
        "--device", arguments.device, "--host", "127.0.0.1", *codes, command=AS_ON_A_MAC
    ) as server:
        asyncio.run(lecture(server.wait_for_engine(), arguments.students, arguments.lesson))
    assert "Traceback" not in server.output, server.output


if __name__ == "__main__":
    main()
