"""Sizes and speeds calculated from a config alone, without weights."""
