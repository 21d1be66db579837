"""Writes one HTML file: shares, trend, regression, the model's scores, and a methods paragraph."""

PURPOSES = {
    "output": "The .html file to write.",
    "title": "Of the page.",
    "errors": "How many of the model's most confident errors to quote. With 0, no post is shown.",
    "record": "The file that `predict --record` wrote, if it ran on another computer.",
}
