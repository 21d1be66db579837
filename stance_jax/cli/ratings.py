"""Reads filled rating sheets, and prints majority scores and the raters' agreement as JSON."""

PURPOSES = {
    "input": "The folder that `sheets` wrote, with the sheets filled.",
    "encoding": "Of CSV sheets, such as cp1252.",
}
