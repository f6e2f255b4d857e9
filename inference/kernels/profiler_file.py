"""Read a file of `torch.profiler`, which is JSON in Chrome's trace format, plain or gzipped."""

import gzip
import io
import zlib

import msgspec

from inference.base.errors import InputError

MOST_BYTES, MOST_PACKED_BYTES = 256 * 2**20, 32 * 2**20
MOST_OBJECTS = 5_000_000  # each takes more memory than its text does
ON_GPU = ("kernel", "gpu_memcpy", "gpu_memset")
_GZIP = b"\x1f\x8b"


class Links(msgspec.Struct, gc=False):
    operator: int | None = msgspec.field(default=None, name="External id")  # that launched it


class Event(msgspec.Struct, gc=False):
    """Times are in microseconds."""

    category: str = msgspec.field(default="", name="cat")
    name: str = ""
    start: float = msgspec.field(default=0, name="ts")
    length: float = msgspec.field(default=0, name="dur")
    process: int | str = msgspec.field(default=0, name="pid")  # on a GPU, its number
    links: Links | None = msgspec.field(default=None, name="args")

    @property
    def end(self) -> float:
        return self.start + self.length

    @property
    def is_on_gpu(self) -> bool:
        return self.category.lower() in ON_GPU


class _File(msgspec.Struct):
    events: list[Event] = msgspec.field(name="traceEvents")


def read_events(data: bytes) -> list[Event]:
    """In the order of their start. Of two that start together, the outer one comes first."""
    text = _unpacked(data) if data.startswith(_GZIP) else data
    if len(text) > MOST_BYTES or text.count(b"{") > MOST_OBJECTS:
        raise InputError(
            f"This trace is too large. The limit is {MOST_BYTES // 2**20} MB once unpacked, with"
            f" {MOST_OBJECTS:,} entries. Record fewer steps."
        )
    try:
        events = msgspec.json.decode(text, type=_File, strict=False).events
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"This is not a whole trace of torch.profiler ({error}).") from None
    timed = (event for event in events if 0 <= event.length < 1e18 and abs(event.start) < 1e18)
    return sorted(timed, key=lambda event: (event.start, -event.length))


def _unpacked(data: bytes) -> bytes:
    """It stops just past the limit, however much more the file holds."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError("This gzip file is damaged or cut short. Copy it again.") from None
