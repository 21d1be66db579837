import csv
import json
import os
import socket
import subprocess
import sys

import numpy as np
import transformers

import stance_jax
from stance_jax.data import batches, packing

WITHOUT_NETWORK = ["unshare", "--net", "--map-root-user"]
TINY_SETTINGS = {
    "data.datasets": "sample",
    "data.max_length": 12,  # Nearly every example then fills a row, and few shapes are compiled.
    "data.tf_data": False,
    "train.batch_size": 2,
    "train.learning_rate": 1e-3,
    "train.steps": 6,
    "train.log_every": 1,
    "train.checkpoint_every": 2,
}


def make_tiny(name, encoder, changes=None):
    config = stance_jax.get_config(name)
    config.update_from_flattened_dict(
        {**TINY_SETTINGS, "model.encoder": str(encoder), **(changes or {})}
    )
    return config


def tiny_flags(encoder, changes=None):
    settings = {**TINY_SETTINGS, "model.encoder": encoder, **(changes or {})}
    return [f"--config.{key}={value}" for key, value in settings.items()]


def packed_batch(tokens):
    """All the examples in one batch, and where each one went."""
    (layout,) = batches.inference_layouts(tokens, tokens_per_device=512, devices=1)
    return packing.gather(layout, tokens.ids, tokens.types), layout


def logged(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    csv.field_size_limit(2**24)
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def python(*arguments, cwd=None, offline=False, **environment):
    """Runs Python in a process of its own; if `offline`, in a namespace with no network."""
    command = [*WITHOUT_NETWORK * offline, sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment, timeout=600
    )


def assert_refused(result, *words):
    assert result.status == 1
    (message,) = [line for line in result.err.splitlines() if line.startswith("error: ")]
    assert "Traceback" not in result.err
    for word in words:
        assert word in message


def transformers_probabilities(folder, texts, second_segments, max_length=128):
    """A classifier's [N, L] probabilities, and its label names, by way of PyTorch."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype="float32")
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        texts,
        second_segments,
        padding=True,
        truncation=True,
        max_length=max_length,
        return_tensors="pt",
    )
    return model(**inputs).logits.softmax(1).detach().numpy(), list(model.config.id2label.values())


def as_matrix(predictions, labels):
    return np.array([[one.probabilities[label] for label in labels] for one in predictions])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
