"""The forward pass, in plain torch. Start reading at `transformer.py`, then `block.py`."""
