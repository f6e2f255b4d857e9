"""Lessons, guides and the glossary: their files, and what is read from them."""

from pathlib import Path

BUILT_IN = Path(__file__).resolve().parents[3] / "lessons"
