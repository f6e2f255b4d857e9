"""Models that are not causal decoders. `transformers` runs these; our own core does not."""
