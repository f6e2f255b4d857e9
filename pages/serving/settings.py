"""The server's settings, as the link holds them, and the controls that change them."""

from dataclasses import dataclass, replace

from inference import InputError
from inference.analyses.serving import QUESTIONS, Recording, can_share, recorded, server_run
from inference.serving.requests import Policy
from inference.serving.schedule import Schedule
from pages.serving.options import AT, BATCH, BATCHING, BLOCK, GAP, MEMORY, OWN, PLAY, POOL
from ui.components import controls
from ui.components import widgets as w
from ui.state.options import Choice
from ui.state.page_visit import Visit
from viz.markup import Go, Node, el, go

OWN_LIMIT = 12  # tokens in the reply to the visitor's own request
RESTART = go(at=None, play=None)  # a pass of one schedule means nothing in another


@dataclass(frozen=True)
class Settings:
    recording: Recording
    policy: Policy
    gap: int

    def replay(self, **changes: str | int) -> Schedule:
        """Done here and not in the engine, so that a slider answers at once."""
        return self.recording.replay(replace(self.policy, **changes), self.gap)  # type: ignore[arg-type]

    @property
    def smallest_pool(self) -> int:
        return self.policy.blocks_for(self.recording.longest) * self.policy.block_size


def read(visit: Visit) -> Settings:
    recording = _recording(visit)
    if visit.options.get(MEMORY.name) == "shared" and not can_share(visit.info):
        visit.refuse(MEMORY.name, "This model has linear layers, so it cannot share prefixes.")
    pool = max(Policy.pool_size, recording.longest)
    policy = Policy(
        visit.read(BATCHING),
        visit.read(_memories(visit)),
        visit.read(BATCH),
        visit.read(BLOCK),
        visit.read(POOL.between(recording.longest, max(pool, POOL.high), pool)),
    )
    in_whole_blocks = replace(policy, pool_size=policy.n_blocks * policy.block_size)
    return Settings(recording, in_whole_blocks, visit.read(GAP))


def _recording(visit: Visit) -> Recording:
    run = server_run(visit.run)
    usual = visit.ask_about(run, recorded, QUESTIONS)
    if not (own := visit.read(OWN).strip()):
        return usual
    try:
        added = visit.ask_about(run, recorded, ((own, OWN_LIMIT),), POOL.high // 2)
    except InputError as error:
        visit.refuse(OWN.name, f"Your request was not added. {error}")
        return _recording(visit)
    return usual + added


def _memories(visit: Visit) -> Choice:
    return MEMORY if can_share(visit.info) else MEMORY.among(["reserved", "paged"], "paged")


def _choices(option: Choice, current: str) -> Node:
    pills = controls.pills(option, current, also=RESTART).children
    return el("div.inline", el("b", option.label), pills, data_part=option.name)


def batching_choices(settings: Settings) -> Node:
    return _choices(BATCHING, settings.policy.batching)


def memory_choices(visit: Visit, settings: Settings) -> Node:
    return _choices(_memories(visit), settings.policy.memory)


def control_bar(*groups: Node) -> Node:
    return el("div.server-controls", groups)


def sliders(settings: Settings) -> Node:
    policy, n_requests = settings.policy, len(settings.recording.requests)
    each = (
        (GAP, settings.gap, (0, 10, 1)),
        (BATCH, policy.batch_limit, (1, n_requests, 1)),
        (BLOCK, policy.block_size, (4, 32, 4)),
        (POOL, policy.pool_size, (settings.smallest_pool, 320, policy.block_size)),
    )
    drawn = [
        controls.slider(option, value, span, option.unit, eager=True, also=RESTART)
        for option, value, span in each
    ]
    return el("div.server-sliders", drawn)


def own_request(visit: Visit) -> Node:
    if visit.read(OWN).strip():
        return w.pill("Remove my request", go(own=None) | RESTART)
    return controls.entry(OWN, "Name a color.")


def current_pass(visit: Visit, default: int, count: int) -> int:
    """Counted from 1 on screen and in the link, and from 0 here. It also carries out Play."""
    at = min(visit.read(AT.with_default(default + 1)), count) - 1
    if visit.read(PLAY) and at + 1 < count:
        visit.next_step = (to_pass(at + 1), 0.5)
    else:
        visit.drop(PLAY)
    return at


def to_pass(at: int) -> Go:
    return go(at=at + 1)


def stepper(visit: Visit, at: int, count: int) -> Node:
    def step(sign: str, to: int, name: str) -> Node:
        action = to_pass(to) | go(play=None)
        return el("button", sign, go=action, disabled=not 0 <= to < count, aria_label=name)

    return el(
        "div.picker.pass-stepper",
        step("‹", at - 1, "Previous pass"),
        el("b", f"pass {at + 1} of {count}"),
        step("›", at + 1, "Next pass"),
        w.pill("■ Stop", go(play=None)) if visit.read(PLAY) else w.pill("▶ Play", go(play=1, at=1)),
    )
