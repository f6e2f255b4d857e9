"""Questions that small models get wrong. The page opens on the first that this model does."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mistake:
    prompt: str
    right: str
    reworded: str


MISTAKES = {
    "city": Mistake(
        "The largest city in Australia is", "Sydney", "The biggest city in Australia is"
    ),
    "capital": Mistake(
        "The capital of Brazil is the city of",
        "Brasília",
        "The government of Brazil moved from Rio to the city of",
    ),
    "sum": Mistake("47 + 38 = ", "85", "47 + 37 = 84\n47 + 38 = "),
    "product": Mistake("4783 * 6921 = ", "33103143", "4783 times 6921 is "),
}
LOOPING = "I went to the shop and I bought"
FACT, FALSE_ANSWER = "The Eiffel Tower is in the city of", "Rome"
