"""Writes one HTML file: shares, trend, regression, the model's scores, and a methods paragraph."""

PURPOSES = {
    "output": "The .html file to write.",
    "title": "Of the page.",
    "errors": "How many of the model's most confident errors to quote, with their posts.",
    "record": "The file that `predict --record` wrote, if it ran on another computer.",
}
