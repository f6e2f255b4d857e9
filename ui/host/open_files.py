"""An open tab holds five file descriptors, and by default a program may have 256 or 1,024."""

import logging
import sys
import time
from contextlib import suppress

import psutil

WANTED = (65_536, 10_240)  # macOS may refuse more than the second, whatever its hard limit says
SPARE = 32  # for the next visitor, the store and a model's files


def raise_limit() -> None:
    """Windows has no such limit on sockets."""
    logging.getLogger("asyncio").addFilter(_OnceAMinute())
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in WANTED:
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < limit:
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return


def are_used_up() -> bool:
    if sys.platform == "win32":
        return False
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        return soft != resource.RLIM_INFINITY and psutil.Process().num_fds() > soft - SPARE
    except OSError:  # counting needs one too
        return True


class _OnceAMinute(logging.Filter):
    """At the limit, asyncio logs a traceback for every failed `accept`: thousands a second."""

    _next = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if "out of system resource" not in str(record.msg):
            return True
        if time.monotonic() < self._next:
            return False
        self._next, record.exc_info = time.monotonic() + 60, None
        record.msg = "New visitors have to wait: the system's hard limit of open files is reached."
        return True
