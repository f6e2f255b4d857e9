"""The model, its tokenizer, the sampler, the cache and the analyses that pages draw.

`Workbench().open(Run(prompt="Hello"))` gives a `Walk`, which the functions in
`inference.analyses` take as their first argument. Importing this package does not import torch.
"""

from inference.base.errors import InputError
from inference.run import DEFAULT_MODEL, Draw, Run
from inference.run.edits import Edits
from inference.run.messages import Message
from inference.run.sampling import Sampling
from inference.session.workbench import Walk, Workbench

__all__ = [
    "DEFAULT_MODEL",
    "Draw",
    "Edits",
    "InputError",
    "Message",
    "Run",
    "Sampling",
    "Walk",
    "Workbench",
]
