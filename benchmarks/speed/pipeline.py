"""`predict` by the transformers zero-shot pipeline with batching, from file to file."""

import csv
import os
import sys
from pathlib import Path

import torch
import transformers

from benchmarks.speed import timing

LABELS = ["in favor of", "against", "neutral about"]


def main() -> None:
    job, folder = timing.read_job(), Path(sys.argv[1])
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    device, dtype = (0, torch.bfloat16) if job["device"] == "gpu" else ("cpu", torch.float32)
    classify = transformers.pipeline(
        "zero-shot-classification", job["encoder"], device=device, dtype=dtype
    )
    with (folder / "posts.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    for target in {row["target"] for row in rows}:
        own = sorted(
            (row for row in rows if row["target"] == target), key=lambda row: len(row["text"])
        )
        answers = classify(
            [row["text"] for row in own],
            LABELS,
            hypothesis_template=f"The author is {{}} {target}.",
            batch_size=job["batch_size"],
        )
        for row, answer in zip(own, answers, strict=True):
            row["prediction"] = answer["labels"][0]
    with (folder / "theirs.csv").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
