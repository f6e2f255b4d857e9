"""What the link may say about the quantization page."""

from ui.state.options import Choice, Flag, Index, Integer, declared_in

BITS = Integer("bits", "Bits", 4, 2, 8, lasting=True)
LOG_SIZE = Integer("log_size", "Block size", 5, 2, 6, lasting=True)  # 5 is 2⁵ weights
OUTLIER = Flag("outlier", "A block with an outlier", lasting=True)
MATRIX = Choice("matrix", "Matrix", "FFN down")
BLOCK_NUMBER = Index("block", "Block")
PICK = Index("pick", "Weight")
OPTIONS = declared_in(globals())
