"""A study as the docs of 0.2.0 describe it. It reads posts.csv and the model `nli`, from here."""

import json
from pathlib import Path

import pandas as pd

import stance_jax

LABELS = ["favor", "against", "none"]
asked = {"model": "nli", "labels": LABELS, "max_length": 32}

for share in "0/2", "1/2", None:
    stance_jax.predict("posts.csv", "labelled.csv", share=share, record="record.json", **asked)
stance_jax.sample("labelled.csv", "drawn.csv", size=60, coders="ann,bo", format="csv", overlap=0.5)

truth = pd.read_csv("posts.csv").set_index(["text", "target"])["truth"]
for path in Path("drawn_sheets").glob("*.csv"):
    sheet = pd.read_csv(path)
    sheet["label"] = [truth[row] for row in zip(sheet["text"], sheet["target"], strict=True)]
    sheet.to_csv(path, index=False)
found = {"agree": stance_jax.agree("drawn.csv", "gold.csv", sheets="drawn_sheets")}
found["score"] = stance_jax.score("gold.csv", by="target", encoding="utf-8")
found["shares"] = stance_jax.shares("gold.csv", cluster_column="text")
found["regress"] = stance_jax.regress("gold.csv", "favor ~ words")
stance_jax.report("gold.csv", "report.html", record="record.json")

stance_jax.fit("gold.csv", "fitted", model="nli", max_length=32, folds=2, fine_tune="never")
stance_jax.discover("posts.csv", "found.csv", model="nli", encoder="nli", max_words=2)

config = stance_jax.get_config("multitask_roberta")
config.model.update(encoder="nli", lora_rank=2, dtype="float32")
config.data.update(datasets="sample_posts", max_length=12, tf_data=False)
config.train.update(steps=4, batch_size=2, learning_rate=0.01)
found["train"] = stance_jax.train(config, "run")
stance_jax.predict(pd.read_csv("posts.csv"), "by_run.csv", model="run", targets="trams,tolls")
stance_jax.predict("posts.csv", "by_fit.csv", model="fitted")
Path("found.json").write_text(json.dumps(found))
