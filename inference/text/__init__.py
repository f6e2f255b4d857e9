"""Between text and token ids: the tokenizer, its merges and the chat template."""
