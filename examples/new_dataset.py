"""Trains on a table of your own beside a built-in dataset. These rows are made up."""

import csv
from pathlib import Path

import stance_jax

WORDINGS = {
    "1": ["I am glad of the {}.", "More {}, please!", "The {} made my week."],
    "-1": ["I am sick of the {}.", "Get rid of the {}!", "The {} ruined my week."],
}
TARGETS = ["trams", "night buses", "bike lanes", "street markets", "speed bumps", "ferries"]

with Path("town.csv").open("w", encoding="utf-8", newline="") as stream:
    writer = csv.writer(stream)
    writer.writerow(["text", "target", "label"])
    for label, wordings in WORDINGS.items():
        writer.writerows([text.format(t), t, label] for text in wordings for t in TARGETS)

config = stance_jax.get_config("quickstart")
config.data.datasets = "town.csv,sample_debates"
config.data.label_map = "1=for,-1=against"
config.data.source_groups = "town=social_media"
stance_jax.train(config, "runs/new_dataset")
scores = stance_jax.evaluate("runs/new_dataset", predictions="runs/new_dataset/test.csv")
print({name: score["macro_f1"] for name, score in scores["datasets"].items()})
