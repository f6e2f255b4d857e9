"""Taps: every intermediate tensor passes through one, by name, to be recorded or edited."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from inference.base.scheduling import turn

Edit = Callable[[Tensor], Tensor]
EVERYTHING = "*"


@dataclass(slots=True)
class Tap:
    keep: Collection[str] = ()  # names to record, in whichever layer; or (EVERYTHING,)
    edits: Mapping[str, Edit] = field(default_factory=dict)  # by full name: "layers.3.head_out"
    recorded: dict[str, Tensor] = field(default_factory=dict)  # by full name
    prefix: str = ""

    def __call__(self, name: str, tensor: Tensor) -> Tensor:
        if self.edits and (edit := self.edits.get(self.prefix + name)):
            tensor = edit(tensor)
        if name in self.keep or EVERYTHING in self.keep:
            self.recorded[self.prefix + name] = tensor
        return tensor

    def in_layer(self, layer: int) -> "Tap":
        """A pass asks for this between layers, so the engine may serve someone else here."""
        turn().give_way()
        return Tap(self.keep, self.edits, self.recorded, f"layers.{layer}.")

    def watches(self, *names: str) -> bool:
        """Whether any of these tensors has to exist. If not, a fused kernel may skip them."""
        if self.edits and any(self.prefix + name in self.edits for name in names):
            return True
        return not {EVERYTHING, *names}.isdisjoint(self.keep)
