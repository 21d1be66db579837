"""Averages a universal run's weights with those it started from, for data unlike its own."""

PURPOSES = {
    "model": "A run of the recipe universal.",
    "output": "A new folder, which --model then accepts.",
}
