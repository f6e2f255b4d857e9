"""A route for a load balancer: 200 only while the engine answers, with its model loaded."""

import time

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from inference import InputError, Run
from inference.analyses.outline import pulse
from inference.engine import NotReadyError, QueueFullError
from ui.host import open_files
from ui.host.startup import started

PATH = "/tokenwalk-health"


def route(base: str) -> Route:
    def check(_: Request) -> Response:
        engine, launch = started()
        run = Run(model=launch.models[0])
        try:  # only a few questions a second, however often this is called
            engine.ask(pulse, run, visitor="health", wait=2, newer_than=time.time() - 0.25)
        except QueueFullError:
            state = "busy"
        except NotReadyError:
            state = "starting"
        except InputError:
            state = "failed"
        else:
            state = "full" if open_files.are_used_up() else "ready"
        answer = {"engine": state, "requests": engine.in_work}
        return JSONResponse(answer, 200 if state == "ready" else 503, {"Cache-Control": "no-store"})

    return Route(base + PATH, check)
