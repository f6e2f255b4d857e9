"""A real Redis on loopback, and a tab's connection to the room without a browser."""

import asyncio
import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.cookiejar import CookieJar
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from websockets.sync.client import connect

from tests.conftest import missing
from tests.driving import free_port, until


class Redis:
    """With its default settings. It keeps its data in `folder`, and can be started again."""

    def __init__(self, folder):
        if not shutil.which("redis-server"):
            missing("redis-server is not installed")
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        where = ("--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.folder))
        command = ["redis-server", *where, "--logfile", "redis.log"]
        self.process = subprocess.Popen(command)
        until(self._answers)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1) as line:
            line.sendall(b"PING\r\n")
            return line.recv(5) == b"+PONG"


def cookies_from(link, jar=None):
    """The cookies that a browser has after opening the link."""
    jar = CookieJar() if jar is None else jar
    build_opener(ProxyHandler({}), HTTPCookieProcessor(jar)).open(link, timeout=30).close()
    return "; ".join(f"{cookie.name}={cookie.value}" for cookie in jar)


def room_socket(url, **headers):
    address = url.replace("http", "ws", 1) + "/tokenwalk-room"
    return connect(address, additional_headers=headers, proxy=None, open_timeout=60)


class Client:
    def __init__(self, websocket):
        self.websocket, self.state = websocket, {}

    def ask(self, do, **fields):
        """The problem that the receipt names, or None."""
        self.websocket.send(json.dumps({"do": do, **fields}))
        while "receipt" not in (message := json.loads(self.websocket.recv(60))):
            self.state = message
        return message["problem"]

    def hears(self, text):
        while text not in json.dumps(self.state, ensure_ascii=False):
            self.state = json.loads(self.websocket.recv(60))
        return self.state


def run(coroutine):
    with ThreadPoolExecutor(1) as pool:  # Playwright may have this thread's event loop
        return pool.submit(asyncio.run, coroutine).result()
