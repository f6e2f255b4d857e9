"""From logits to the next token, and round again."""
