"""The schedule pass by pass, beside the pool of blocks."""

from inference.analyses.serving import can_share, server_run
from inference.serving.schedule import Schedule
from inference.text.token import streamed
from pages.serving import figures as pictures
from pages.serving import settings as server
from pages.serving.figures import REASONS, passes_of
from pages.serving.settings import RESTART, Settings
from ui.components import widgets as w
from ui.state.page_visit import Facts, Slide, Visit
from viz.markup import Child, Go, Node, el, go
from viz.numbers import plural

NAMES = {
    "single": "serving one at a time",
    "static": "static batching",
    "continuous": "continuous batching",
}


def show(visit: Visit) -> Slide:
    settings = server.read(visit)
    schedules = {batching: settings.replay(batching=batching) for batching in NAMES}
    schedule, texts = schedules[settings.policy.batching], settings.recording.texts
    at = server.current_pass(visit, _telling_pass(schedule), len(schedule.passes))
    sayings = [_saying(settings, schedule, request, at) for request in range(len(texts))]
    left = w.stack(
        el(
            "div.server-controls",
            pictures.legend(bool(schedule.preemptions)),
            server.stepper(visit, at, len(schedule.passes)),
        ),
        w.target("timeline", pictures.timeline(schedule, at, texts, sayings, server.to_pass)),
        server.sliders(settings),
    )
    picture = w.stack(
        server.control_bar(
            server.batching_choices(settings), server.memory_choices(visit, settings)
        ),
        w.columns("2fr 1.15fr", left, w.target("pool", _pool(visit, schedule, texts, at))),
    )
    counts = {name: len(each.passes) for name, each in schedules.items()}
    mine = counts.pop(settings.policy.batching)
    (a, needs_a), (b, needs_b) = reversed(counts.items())
    finding = w.say(
        f"{NAMES[settings.policy.batching].capitalize()} finishes all {len(texts)} requests in ",
        w.strong(passes_of(mine), "generated"),
        f". {NAMES[a].capitalize()} needs {needs_a}, and {NAMES[b]} needs {needs_b}.",
    )
    shrink = _shrink(settings)
    tries = [
        server.own_request(visit),
        w.pill("Shrink the memory", shrink)
        if settings.policy.pool_size > settings.smallest_pool
        else w.pill("Restore the memory", go(pool=None) | RESTART),
        w.unfold("Run it for real", "check"),
    ]
    lede = (
        "A pass reads the model's weights once, however many requests take part. So a server fills"
        " every pass, and lends cache memory in small blocks."
    )
    if server_run(visit.run).edits != visit.run.edits:
        lede = "These requests have texts of their own, so edits to your text or mask do not apply."
    facts = {**_facts(visit, schedules, schedule, texts), "shrink": shrink}
    return Slide(lede, picture, finding, tries, facts)


def _telling_pass(schedule: Schedule) -> int:
    """The first preemption, or else the last of the passes with the most going on."""
    if schedule.preemptions:
        return schedule.preemptions[0][0]
    busy = [(bool(each.waiting), len(each.batch), len(each.waiting)) for each in schedule.passes]
    if schedule.policy.batching == "static":  # it shows its fault when a place stays empty
        busy = [(is_wait, -n_running, n_waiting) for is_wait, n_running, n_waiting in busy]
    elif schedule.policy.places > 1:
        busy = [(is_wait, n_running, 0) for is_wait, n_running, _ in busy]
    return max(range(len(busy)), key=lambda at: (busy[at], at))


def _saying(settings: Settings, schedule: Schedule, request: int, at: int) -> Child:
    """What the user of this request sees after this pass, or why they see nothing."""
    if why := schedule.passes[at].waiting.get(request):
        return el("span.why", f"waiting: {REASONS[why]}")
    if (arrival := schedule.requests[request].arrival) > at:
        return el("span", f"arrives in pass {arrival + 1}")
    reply, stop_ids = settings.recording.replies[request], settings.recording.stop_ids
    given = reply[: sum(each <= at for each in schedule.token_passes(request))]
    text = streamed([token for token in given if token.id not in stop_ids])
    is_cut = given == reply and reply[-1].id not in stop_ids
    return el("span.reply", el("bdi", text)), el("em", "(token limit)") if is_cut else None


def _pool(visit: Visit, schedule: Schedule, texts: tuple[str, ...], at: int) -> Node:
    batch, size = schedule.passes[at].batch, schedule.policy.block_size
    tables = [
        el(
            "div.block-table",
            el("bdi", texts[work.request]),
            el(
                "span",
                ("\u2009→\u2009" if len(work.table) <= 7 else " ").join(map(str, work.table)),
            ),
            style=pictures.tint(work.request),
        )
        for work in batch
    ]
    held, filled = schedule.slots(at)
    saved = sum(work.end for work in batch) - filled
    return w.panel(
        f"The cache in pass {at + 1}",
        pictures.pool(schedule.blocks(at), size),
        el("div.block-tables", el("b", "Block tables"), tables) if batch else None,
        w.note(
            f"{filled} of the {held} held slots are filled." if batch else "No request is running.",
            f" Sharing saves {saved} slots." if saved else None,
            None if can_share(visit.info) else " Linear layers keep their state outside the pool.",
        ),
        aside=f"{plural(size, 'slot')} per block",
    )


def _shrink(settings: Settings) -> Go:
    """The next smaller pool in which a request is preempted; or else the smallest pool."""
    memory = "paged" if settings.policy.memory == "reserved" else settings.policy.memory
    batching = "continuous" if settings.policy.batching == "single" else settings.policy.batching
    sizes = range(
        settings.smallest_pool, min(settings.policy.pool_size, 320), settings.policy.block_size
    )
    for size in reversed(sizes):
        if settings.replay(batching=batching, memory=memory, pool_size=size).preemptions:
            return go(pool=size, batching=batching, memory=memory) | RESTART
    return go(pool=settings.smallest_pool) | RESTART


def _facts(
    visit: Visit, schedules: dict[str, Schedule], shown: Schedule, texts: tuple[str, ...]
) -> Facts:
    facts: dict[str, object] = {
        "n_requests": len(texts),
        "batch_limit": plural(shown.policy.batch_limit, "request"),
        "block_size": plural(shown.policy.block_size, "token"),
        "can_share": can_share(visit.info),
        "has_preemption": bool(shown.preemptions),
    }
    for name, schedule in schedules.items():
        facts[f"{name}_passes"] = passes_of(len(schedule.passes))
        facts[f"{name}_wait"] = passes_of(max(schedule.waited))
    if shown.preemptions:
        when, victim = shown.preemptions[0]
        facts |= {"victim": el("bdi", f"“{texts[victim]}”"), "preempted_in": when + 1}
    return facts
