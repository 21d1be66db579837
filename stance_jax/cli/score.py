"""Compares a table's predictions with its gold labels, and prints the metrics as JSON."""

PURPOSES: dict[str, str] = {}
