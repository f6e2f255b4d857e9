"""Lessons: their files, the card that leads through one, and marking."""
