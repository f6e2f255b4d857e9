"""Prompts and models worth offering, and where to look first."""

from dataclasses import dataclass

from inference.run import DEFAULT_MODEL, DEFAULT_PROMPT, VISION_MODEL

GPT2 = "openai-community/gpt2"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"  # the default model's larger sibling
GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
MODELS = (DEFAULT_MODEL, GPT2)
TOKENIZERS = (*MODELS, "FacebookAI/xlm-roberta-base")  # that the tokens page compares

# (layer, head) to open on. Most heads of a trained model rest on the first token; these do not.
FIRST_LOOK = {DEFAULT_MODEL: (11, 8), GPT2: (2, 9), VISION_MODEL: (23, 0)}


@dataclass(frozen=True)
class Example:
    purpose: str
    text: str
    chat: bool = False


BARKING = Example("who was barking?", "The dog that we met today was barking")
FRANCE = Example("a fact", "The capital of France is")
GRAVITY = Example("a question, sent as a chat", "What is gravity?", chat=True)
REPEATED = Example(
    "a repeated random sequence", "Words: plum violin fog tax owl iron plum violin fog"
)
EMOJI = Example("emoji", "猫🙂 I love pizza 🍕")
JAPANESE = Example("Japanese", "猫がマットの上に座った。")
CODE = Example("code", "def add(a, b):\n    return")
EXAMPLES = (
    Example("the default prompt", DEFAULT_PROMPT),
    Example("a sentence to reorder", "The cat bit the dog"),
    Example("the same tokens, reordered", "The dog bit the cat"),
    BARKING,
    Example("“it” refers to an earlier noun", "The kettle fell off the shelf and it"),
    GRAVITY,
    FRANCE,
    Example("an indirect object", "After Anna and Tom left the shop, Tom handed the bag to"),
    REPEATED,
    EMOJI,
    JAPANESE,
    CODE,
)


def short_name(model: str) -> str:
    return model.replace("\\", "/").rstrip("/").rpartition("/")[2] or model
