"""The same requests under three ways of lending out the cache's memory."""

from inference.analyses.serving import can_share
from inference.serving.schedule import Schedule
from pages.serving import figures as pictures
from pages.serving import settings as server
from pages.serving.figures import passes_of
from pages.serving.options import MEMORY
from ui.components import widgets as w
from ui.state.page_visit import Slide, Visit
from viz.markup import Node, el

CANNOT_SHARE = (
    "This model cannot share prefixes. Its linear layers keep one state per request, and the"
    " blocks do not hold that state."
)


def show(visit: Visit) -> Slide:
    settings = server.read(visit)
    ways = list(MEMORY.choices)[: None if can_share(visit.info) else -1]
    schedules = {way: settings.replay(memory=way) for way in ways}
    longest = max(len(schedule.passes) for schedule in schedules.values())
    at = server.current_pass(visit, 0, longest)
    panels = [_panel(schedule, at, longest) for schedule in schedules.values()]
    if not can_share(visit.info):
        panels.append(w.panel(MEMORY.choices["shared"], w.say(CANNOT_SHARE)))
    picture = w.stack(
        server.control_bar(server.batching_choices(settings), server.stepper(visit, at, longest)),
        el("div.memory-ways", w.columns("1fr 1fr 1fr", panels)),
        server.sliders(settings),
    )
    reserved, paged = schedules["reserved"], schedules["paged"]
    before, after = len(reserved.passes), len(paged.passes)
    finding = w.say(
        "Reserving leaves ",
        w.strong(_waste(reserved), "generated"),
        " of the held slots empty, and paging leaves ",
        w.strong(_waste(paged), "generated"),
        f". Both need {passes_of(after)}."
        if before == after
        else f". With paging, the requests need {passes_of(after)} instead of {before}.",
    )
    facts = {
        "reserved_slots": reserved.policy.blocks_for(settings.recording.longest)
        * reserved.policy.block_size,
        "reserved_waste": _waste(reserved),
        "paged_waste": _waste(paged),
    }
    lede = (
        "A slot holds one token's keys and values. A slot that a request holds but has not filled"
        " is wasted, because no other request can use it."
    )
    return Slide(lede, picture, finding, [server.own_request(visit)], facts)


def _waste(schedule: Schedule) -> str:
    return f"{schedule.waste:.0%}"


def _panel(schedule: Schedule, at: int, longest: int) -> Node:
    policy, name = schedule.policy, MEMORY.choices[schedule.policy.memory]
    is_over = at >= len(schedule.passes)
    held, filled = schedule.slots(at)
    most = max(schedule.slots(each)[0] for each in range(len(schedule.passes)))
    panel = w.panel(
        name,
        pictures.pool(schedule.blocks(at), policy.block_size, 0.4),
        w.note(
            "All requests have finished."
            if is_over
            else f"In pass {at + 1}: {held} slots held, {filled} filled."
        ),
        w.chart(pictures.slots_over_passes(schedule, longest, at), f"Slots in each pass: {name}"),
        w.note(
            "All passes: ",
            el("strong.wasted", f"{_waste(schedule)} empty"),
            f", at most {most} held.",
        ),
    )
    return w.target(policy.memory, panel)
