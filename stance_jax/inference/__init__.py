"""Labelling tables, evaluating and exporting."""
