"""Questions about a run. Each is a plain function from a `Walk` to a frozen dataclass of arrays.

The app imports these modules for their names and result types, so they import torch only inside
the functions that need it.
"""
