"""Whose routing the page shows: the visitor's own model if it has experts, else Granite's."""

from dataclasses import dataclass

from inference.analyses.experts import Routing, picks, routing, sample_picks
from inference.analyses.recordings import Mixture, RecordedRouting, recorded
from inference.base.arrays import Array
from pages.experts.options import EXAMPLE_TOKEN
from ui.state.common_options import EXAMPLE_LAYER, LAYER, TOKEN
from ui.state.options import Index
from ui.state.page_visit import Facts, Visit
from viz.markup import Node

FIRST_LAYER = 12  # of the recording


@dataclass(frozen=True)
class Shown:
    lede: str
    picture: Node
    finding: Node
    facts: Facts
    uses_layer: bool = True


@dataclass(frozen=True)
class Source:
    """A recording has a focus of its own, so that the visitor's stays as it is."""

    visit: Visit
    mixture: Mixture
    labels: tuple[str, ...]
    layer: int
    position: int

    @property
    def is_recorded(self) -> bool:
        return isinstance(self.mixture, RecordedRouting)

    @property
    def token_option(self) -> Index:
        return EXAMPLE_TOKEN if self.is_recorded else TOKEN

    @property
    def layer_option(self) -> Index:
        return EXAMPLE_LAYER if self.is_recorded else LAYER

    @property
    def row(self) -> int:
        """The layer's place among those that have experts."""
        return self.mixture.layers.index(self.layer)

    def routing(self) -> Routing:
        if isinstance(self.mixture, RecordedRouting):
            return self.mixture.routing(self.layer, self.position)
        return self.visit.ask(routing, self.layer, self.position)

    def picks(self) -> Array:
        """[layer with experts, token, chosen]"""
        if isinstance(self.mixture, RecordedRouting):
            return self.mixture.chosen
        return self.visit.ask(picks)

    def samples(self) -> dict[str, Array]:
        if isinstance(self.mixture, RecordedRouting):
            return self.mixture.samples
        return self.visit.ask_about(self.visit.run.with_prompt("."), sample_picks)


def source_of(visit: Visit) -> Source:
    if routed := visit.info.routed_layers:
        layer = min(routed, key=lambda i: abs(i - visit.layer))
        labels = tuple(token.label for token in visit.tokens)
        return Source(visit, Mixture.of(visit.info), labels, layer, visit.position)
    granite = recorded(RecordedRouting)
    layer = visit.read(EXAMPLE_LAYER.below(len(granite.layers), FIRST_LAYER))
    position = visit.read(EXAMPLE_TOKEN.below(len(granite.labels)))
    return Source(visit, granite, granite.labels, layer, position)
