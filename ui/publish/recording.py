"""Decides which views a site gets: those that it needs, and then the nearest by clicks."""

import heapq
import itertools
import json
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from inference import InputError
from inference.decoding.sampler import random_numbers
from ui.components.notices import demo_banner
from ui.lessons.moves import start, task_of
from ui.publish.answers import lesson_list
from ui.publish.camera import Camera, TooSlowError, View, after, recorded_part
from ui.publish.controls import live_sliders, moves
from ui.publish.private_paths import PrivatePaths
from ui.state.link import FOCUS, RUN_KEYS, Params
from viz.markup import Go, go
from viz.wire import to_json

MOST_FILES, MOST_BYTES = 14_000, 280 * 10**6  # GitHub Pages takes 15,000 files of 300 MB with ease
PATIENCE = 30.0  # seconds for a view that the site can do without
NEEDED_PATIENCE = 1800.0  # for one that it needs, which may have to download a model
SEEDS = 200
# A step from a page's opening view counts this much of its cost, which keeps it under NEAR.
FROM_OPENING, NEAR, FURTHEST = 0.3, 0.8, 5.0
Link = tuple[str, tuple[tuple[str, str], ...]]  # a page's path, and its parameters


@dataclass(order=True, frozen=True)
class _Wanted:
    cost: float
    order: int
    params: Params = field(compare=False)


class Recording:
    def __init__(self, camera: Camera, folder: Path, tell: Callable[[str], None]) -> None:
        self.n_views = 0
        self._camera, self._folder, self._tell = camera, folder, tell
        self._files: dict[Link, int] = {}  # several links may lead to one view
        self._wanted: dict[str, list[_Wanted]] = defaultdict(list)  # a heap for each page
        self._cheapest: dict[Link, float] = {}
        self._order = itertools.count()
        self._seconds: dict[str, float] = defaultdict(float)
        self._bytes: Counter[str] = Counter()
        self._live: dict[str, list[str]] = {}
        self._openings: dict[tuple[str, str], Params] = {}  # of each step of each lesson
        self._draws = {0}  # which of a seed's random numbers the sampler pages use
        self._first: dict[str, View] = {}
        self._paths = PrivatePaths(camera.site.launch.models)
        folder.mkdir()

    def add_openings(self) -> None:
        for path, page in self._camera.site.pages.items():
            view = self._first[path] = self._add(path, {}, 0, time.monotonic() + NEEDED_PATIENCE)
            if not path and view.messages:  # without the model there is nothing to publish
                raise InputError(view.messages[0])
            self._warn(page.name, view)

    def add_lessons(self, names: Iterable[str]) -> None:
        """Step by step, as a student goes, since a step may keep the prompt of the one before."""
        for name in names:
            lesson, view = self._camera.site.library.lessons[name], self._first["lessons"]
            self._tell(f"Recording the lesson “{lesson.title}”")
            view = self._click(view, go(lesson=name), lesson.title)
            for at, step in enumerate(lesson.steps):
                what = f"{lesson.title}, step {at + 1}"
                view = self._click(view, start(name, lesson, at), what)
                if step.task:
                    self._click(view, task_of(step), what)
            self._click(view, start(name, lesson, len(lesson.steps)), lesson.title)

    def explore(self, deadline: float) -> None:
        """The pages take turns, so that each gets its share of the time and of the size."""
        self._seconds.clear()
        told = time.monotonic()
        while self.n_views < MOST_FILES and self._bytes.total() < MOST_BYTES:
            now, waiting = time.monotonic(), [path for path, x in self._wanted.items() if x]
            if now >= deadline or not waiting:
                return
            if now > told + 30:
                told = now
                self._tell(f"{self.n_views:,} views, {deadline - now:.0f} s left")
            path = min(waiting, key=self._used)
            wanted = heapq.heappop(self._wanted[path])
            if _link(path, wanted.params) not in self._files:
                self._try(path, wanted, min(deadline, now + PATIENCE))
                self._seconds[path] += time.monotonic() - now

    def catalogue(self) -> bytes:
        """What ui/web/published/catalogue.js reads. A run is written once, for all of its views."""
        runs: dict[tuple[tuple[str, str], ...], int] = {}
        views = defaultdict(list)
        for (path, params), number in sorted(self._files.items()):
            run = tuple(item for item in params if item[0] in RUN_KEYS)
            rest = dict(item for item in params if item[0] not in RUN_KEYS)
            views[path].append([runs.setdefault(run, len(runs)), rest, number])
        site = self._camera.site
        content = {
            "runs": [dict(run) for run in runs],
            "views": views,
            "demoBanner": json.loads(to_json(demo_banner())),
            "runKeys": RUN_KEYS,
            "focusKeys": FOCUS,
            "live": self._live,
            "randoms": {
                at: [random_numbers(seed, 1, at)[0] for seed in range(SEEDS)] for at in self._draws
            },
            "lessons": lesson_list(site),
            "course": site.library.chapters("course"),
            "start": site.launch.home_command,
        }
        return self._packed(json.dumps(content, separators=(",", ":")))

    def _packed(self, content: str) -> bytes:
        return zlib.compress(self._paths.hide(content).encode())

    def _used(self, path: str) -> tuple[bool, float, float]:
        """All pages get their near views first. One that has grown large waits for the others."""
        is_far = self._wanted[path][0].cost >= NEAR
        return is_far, self._bytes[path] // (MOST_BYTES / 10), self._seconds[path]

    def _try(self, path: str, wanted: _Wanted, deadline: float) -> None:
        try:
            view = self._camera.settle(path, wanted.params, deadline)
            if not view.messages:
                self._keep(view, wanted.params, wanted.cost, deadline)
        except TooSlowError:
            pass  # the site says that this view needs the model

    def _click(self, view: View, action: Go, what: str) -> View:
        reached = self._add(*after(view, action), 1.5, time.monotonic() + NEEDED_PATIENCE)
        self._warn(what, reached)
        return reached

    def _add(self, path: str, asked: Params, cost: float, deadline: float) -> View:
        try:
            view = self._camera.settle(path, asked, deadline)
            self._keep(view, asked, cost, deadline)
        except TooSlowError:
            raise InputError(f"The page /{path} was not ready after half an hour.") from None
        return view

    def _keep(self, view: View, asked: Params, cost: float, deadline: float) -> None:
        path = view.page.path
        if (tidied := _link(path, view.params)) not in self._files:
            step = (view.params.get("lesson", ""), view.params.get("lesson_step", ""))
            self._camera.add_variants(view, self._openings.setdefault(step, view.params), deadline)
            packed = self._packed(view.as_json().decode())
            (self._folder / f"{self.n_views}.bin").write_bytes(packed)
            self._files[tidied] = self.n_views
            self.n_views += 1
            self._bytes[path] += len(packed)
            self._note_live_charts(view)
            for more, action in moves(view):
                self._want(*after(view, action), cost + more if cost else more * FROM_OPENING)
        self._files[_link(path, asked)] = self._files[tidied]

    def _want(self, path: str, params: Params, cost: float) -> None:
        if cost < self._cheapest.get(link := _link(path, params), FURTHEST):
            self._cheapest[link] = cost
            heapq.heappush(self._wanted[path], _Wanted(cost, next(self._order), params))

    def _note_live_charts(self, view: View) -> None:
        if sliders := live_sliders(view):
            charts = [x.attributes["live"] for x in view.nodes() if "live" in x.attributes]
            draws = {int(chart["draw"]) for chart in charts if "draw" in chart}
            self._live[view.page.path] = sliders + ["seed"] * bool(draws)
            self._draws |= draws

    def _warn(self, what: str, view: View) -> None:
        for message in view.messages:
            self._tell(f"{what} shows a message: {message}")


def _link(path: str, params: Params) -> Link:
    return path, tuple(recorded_part(path, params).items())
