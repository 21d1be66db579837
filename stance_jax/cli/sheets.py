"""Writes blind, shuffled sheets on which people rate generated targets or explanations."""

PURPOSES = {
    "output": "A new folder.",
    "reference_column": "The gold answers.",
    "columns": "The answers to rate. By default all the others.",
    "rows": "How many rows to draw; 0 for all.",
    "raters": "Each gets a sheet, in an order of its own.",
    "seed": "Of the rows and their order.",
    "format": "Of the sheets: xlsx or csv.",
}
