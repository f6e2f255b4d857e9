"""What the link may say about the ffn page."""

from ui.state.options import Flag, Index, declared_in

NEURON = Index("neuron", "Neuron")
PICK = Index("pick", "Choice of expert")  # 0 is the router's first
FIND = Flag("find", "Find the neuron behind the next token")
OPTIONS = declared_in(globals())
