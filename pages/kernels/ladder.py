"""The same step plain, fused and as a CUDA graph, beside the bound."""

from inference.analyses import kernels
from inference.analyses.kernels import FUSED, GRAPH, PLAIN, Ladder, calculated_seconds
from inference.sizing.devices import DEVICES
from pages.kernels.step import measured
from ui.components import widgets as w
from ui.components.worked_examples import figures_table, measured_note
from ui.state.page_visit import Slide, Visit
from viz.charts import ranked_bars
from viz.hardware import times
from viz.numbers import duration

LEDE = (
    "Fusion removes kernels. A CUDA graph keeps them, but records them once, so that the host can"
    " launch a whole step with one call."
)
TITLES = {PLAIN: "Plain", FUSED: "Fused", GRAPH: "CUDA graph"}
GPU = "H100 SXM"


def show(visit: Visit) -> Slide:
    found, taken = measured(visit)
    counts, seconds, bound = _rungs(found)
    values = [*seconds.values(), bound]
    names = [*(TITLES[name] for name in seconds), "The bound"]
    colours = ["stream"] * (len(seconds) - 1) + ["generated", "neutral"]
    bars = ranked_bars(names, values, list(map(duration, values)), "one decode step", colours)
    rows = [
        (TITLES[name], f"{count:,}", "1" if name == GRAPH else f"{count:,}")
        for name, count in counts.items()
    ]
    here = [
        (f"{TITLES[x]}, on this machine", duration(found.rungs[x].seconds)) for x in found.rungs
    ]
    heading, how = w.heading("On this GPU", "measured"), found.fault
    if not found.device:
        heading = w.heading("On an H100", "calculated, because there is no CUDA GPU here")
        how = (
            "The GPU needs the bound, and"
            f" {duration(kernels.LAUNCH_IN_GRAPH)} per kernel (measured by Hazy Research)."
            " Without a graph, we assume that Python needs"
            f" {duration(kernels.LAUNCH_FROM_PYTHON)} per launch."
            " The slower of the two sets the time."
        )
    picture = w.columns(
        "1fr 300px",
        w.target("rungs", w.stack(heading, w.chart(bars, "The time of each rung"), w.note(how))),
        w.panel(
            "Counted here",
            w.target("counts", figures_table(["", "kernels", "launches"], rows)),
            None if found.device else w.sums(*here),
            measured_note(taken),
        ),
    )
    removed, last = counts[PLAIN] - counts[FUSED], list(seconds)[-1]
    finding = w.say(
        "Fusion removes ",
        w.strong(f"{removed:,} of {counts[PLAIN]:,} kernels", "generated"),
        [". The graph removes ", w.strong("all launches but one", "generated")] * (GRAPH in counts),
        f". The step is then {times(seconds[PLAIN] / seconds[last])} as fast.",
    )
    facts = {
        "plain_count": f"{counts[PLAIN]:,}",
        "fused_count": f"{counts[FUSED]:,}",
        "bound": duration(bound),
    }
    return Slide(LEDE, picture, finding, [w.pill("Measure again", visit.measure_again())], facts)


def _rungs(found: Ladder) -> tuple[dict[str, int], dict[str, float], float]:
    """Each rung's kernels and seconds, and the bound."""
    counts = {name: rung.n_kernels for name, rung in found.rungs.items()}
    if found.device:
        seconds = {name: rung.seconds for name, rung in found.rungs.items()}
        return counts, seconds, found.device.seconds(found.work)
    counts[GRAPH], bound = counts[FUSED], DEVICES[GPU].seconds(found.work)
    return counts, {x: calculated_seconds(n, bound, x == GRAPH) for x, n in counts.items()}, bound
