"""Trains every combination of some keys' values, and writes sweep.csv. Run again, it resumes."""

PURPOSES = {
    "workdir": "A folder for the runs and their table.",
    "grid": "KEY=A,B,C, once for each key.",
    "task": "",
}
REPEATED = ("grid",)
