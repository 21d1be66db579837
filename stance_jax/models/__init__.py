"""Flax modules, and the import and export of their weights."""
