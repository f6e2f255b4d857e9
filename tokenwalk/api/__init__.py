"""The Python API: a thin layer over the core, with no server and no Streamlit (docs/python.md)."""

from inference import InputError
from inference.analyses.cost_report import size_report as size
from inference.exercises.arrays import load_arrays
from tokenwalk.api.model import Model, load
from tokenwalk.api.sizing import optimize
from tokenwalk.api.walk import Walk

__all__ = ["InputError", "Model", "Walk", "load", "load_arrays", "optimize", "size"]
