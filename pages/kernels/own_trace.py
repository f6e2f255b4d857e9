"""A visitor's own profile. The server keeps only its summary, and the link its name."""

import hashlib

import msgspec

from inference import InputError
from inference.kernels.profiler_file import MOST_BYTES, MOST_PACKED_BYTES, read_events
from inference.kernels.summary import Summary, summary
from pages.kernels.options import TRACE, TRACE_FILE
from ui.components import controls
from ui.components import widgets as w
from ui.components.worked_examples import figures_table
from ui.state.page_visit import Slide, Visit
from ui.state.uploads import uploaded_bytes
from viz.charts import Series, columns
from viz.markup import Node, el
from viz.numbers import duration, percent, plural
from viz.theme import axis

LEDE = (
    "A profile of your own server shows whether its GPU works or waits, and which kernels take"
    " the time."
)
RECORDING = {
    "vLLM": "vllm serve MODEL --profiler-config"
    """ '{"profiler":"torch","torch_profiler_dir":"DIR"}'"""
    "\nvllm bench serve --num-prompts 4 --profile",
    "SGLang": "SGLANG_TORCH_PROFILER_DIR=DIR python -m sglang.launch_server --model-path MODEL"
    "\npython -m sglang.benchmark.server_traffic --backend sglang --num-prompts 4 --profile",
    "PyTorch": "with torch.profiler.profile() as profiler: step()"
    '\nprofiler.export_chrome_trace("trace.json")',
}


def show(visit: Visit) -> Slide:
    _take_file(visit)
    upload = controls.packed_upload(TRACE_FILE, "Open a trace", MOST_BYTES, MOST_PACKED_BYTES)
    name = visit.read(TRACE)
    if not (kept := name.startswith("trace-") and visit.uploads.get(name)):
        if name:
            visit.refuse(TRACE.name, "A link cannot carry a trace. Open the same file here.")
        return Slide(LEDE, _instructions(upload), w.say("No trace is open yet."), [])
    found = msgspec.json.decode(kept, type=Summary)
    finding = w.say(
        "The GPU was busy for " if found.n_gpus == 1 else "The busiest GPU worked for ",
        w.strong(percent(found.busy_seconds / found.seconds), "generated"),
        f" of the {duration(found.seconds)} from its first work to its last, with"
        f" {plural(found.n_kernels, 'kernel')}.",
    )
    return Slide(LEDE, w.target("own-trace", _picture(found)), finding, [upload])


def _take_file(visit: Visit) -> None:
    """A file that cannot be read leaves the present trace on screen."""
    if (text := visit.take(TRACE_FILE)) is None:
        return
    try:
        kept = msgspec.json.encode(summary(read_events(uploaded_bytes(text))))
    except InputError as error:
        visit.notices.append(str(error))
        return
    name = visit.options[TRACE.name] = f"trace-{hashlib.sha256(kept).hexdigest()[:20]}"
    visit.uploads.put(name, kept)


def _instructions(upload: Node) -> Node:
    rows = [(name, el("pre", commands, tabindex=0)) for name, commands in RECORDING.items()]
    limits = (
        f"Plain or gzipped JSON, up to {MOST_BYTES // 2**20} MB unpacked and"
        f" {MOST_PACKED_BYTES // 2**20} MB packed."
    )
    return el(
        "div.stack.recording-a-trace",
        w.row(upload, w.note(limits)),
        figures_table(["With", "record a few steps like this"], rows),
        data_part="own-trace",
    )


def _picture(found: Summary) -> Node:
    n = len(found.busy_shares)
    at = [(i + 0.5) * 1000 * found.seconds / n for i in range(n)]
    busy = columns(
        [Series("busy", at, found.busy_shares, "generated")],
        axis("time, ms", tickformat=","),
        axis("busy", range=[0, 1], tickformat=".0%", dtick=0.5),
    )
    busy.layout.bargap = 0
    total = sum(group.seconds for group in found.groups)
    groups = [
        (
            el("span", x.name, title=x.longest),
            f"{x.count:,}",
            duration(x.seconds),
            percent(x.seconds / total),
        )
        for x in found.groups
    ]
    gaps = [
        (
            duration(x.seconds),
            duration(x.start),
            el("span.call", x.host or "not recorded", title=x.host),
        )
        for x in found.gaps
    ]
    return w.stack(
        w.chart(busy, "How busy the GPU was over time", height=130),
        w.columns(
            "1fr 1fr",
            figures_table(["Grouped by name", "count", "time", "share"], groups),
            figures_table(["Largest gaps", "at", "the host was in"], gaps),
        ),
    )
