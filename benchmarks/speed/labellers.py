"""`predict` as a careful user would write it with PyTorch or ONNX Runtime.

One pass a row with our hypothesis and offset, in batches sorted by length. An ONNX model is
exported on the first call, and later ones import neither PyTorch nor transformers.
"""

import csv
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.speed import timing

_HYPOTHESIS, _OFFSET = "I support {}.", 2.5
_LABELS = {"entailment": "favor", "contradiction": "against", "neutral": "none"}
_THREADS = len(os.sched_getaffinity(0))

Logits = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Of ids and their mask.


def _pretrained(name: str, dtype: str) -> tuple:
    import torch
    import transformers

    torch.set_num_threads(_THREADS)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype=dtype)
    return model, transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer


def _eager(name: str, precision: str) -> tuple[Logits, object, dict]:
    import torch

    model, tokenizer = _pretrained(name, precision or "float32")

    @torch.inference_mode()
    def logits(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return model(torch.from_numpy(ids), torch.from_numpy(mask)).logits.float().numpy()

    return logits, tokenizer, model.config.id2label


def _export(name: str, folder: Path) -> None:
    import onnx
    import torch
    from onnxruntime import quantization

    model, tokenizer = _pretrained(name, "float32")
    folder.mkdir(parents=True, exist_ok=True)
    example = {key: torch.ones(2, 9, dtype=torch.long) for key in ("input_ids", "attention_mask")}
    axes = {key: {0: "batch", 1: "tokens"} for key in example}
    plain = folder / "float32.onnx"
    torch.onnx.export(
        model, (), plain, kwargs=example, input_names=list(example), dynamic_axes=axes, dynamo=False
    )
    # The layers that we keep in floats stay so here. Without VNNI, 8-bit sums would saturate.
    names = (node.name for node in onnx.load(plain).graph.node)
    quantization.quantize_dynamic(
        plain,
        folder / "int8.onnx",
        ["MatMul"],
        per_channel=True,
        reduce_range="vnni" not in Path("/proc/cpuinfo").read_text(),
        nodes_to_exclude=[n for n in names if "/output/dense/" in n and "/attention/" not in n],
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "labels.json").write_text(json.dumps(model.config.id2label))


def _onnx_runtime(name: str, precision: str) -> tuple[Logits, object, dict]:
    import onnxruntime
    import tokenizers

    folder = Path(sys.argv[1], "onnx")
    if not (folder / "labels.json").exists():
        _export(name, folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _THREADS
    session = onnxruntime.InferenceSession(folder / f"{precision or 'float32'}.onnx", options)
    return (
        lambda ids, mask: session.run(None, {"input_ids": ids, "attention_mask": mask})[0],
        tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")),
        json.loads((folder / "labels.json").read_text()),
    )


def main(program: str, table: str, output: str) -> None:
    job = timing.read_job()
    build = _eager if program.startswith("eager") else _onnx_runtime
    logits, tokenizer, outputs = build(job["encoder"], timing.precision_of(program))
    labels = [_LABELS[outputs[key].lower()] for key in sorted(outputs)]
    with Path(table).open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    tokenizer.no_padding()
    tokenizer.enable_truncation(job["max_length"], strategy="only_first")
    pairs = [(row["text"], _HYPOTHESIS.format(row["target"])) for row in rows]
    ids = [one.ids for one in tokenizer.encode_batch(pairs)]
    order = sorted(range(len(rows)), key=lambda i: len(ids[i]))
    for start in range(0, len(rows), job["batch_size"]):
        batch = order[start : start + job["batch_size"]]
        lengths = np.array([len(ids[i]) for i in batch])
        mask = np.arange(lengths.max()) < lengths[:, None]
        padded = np.zeros(mask.shape, np.int64)
        padded[mask] = np.concatenate([ids[i] for i in batch])
        scores = logits(padded, mask.astype(np.int64)) + _OFFSET * (np.array(labels) == "favor")
        for i, best in zip(batch, scores.argmax(1), strict=True):
            rows[i]["prediction"] = labels[best]
    with Path(output).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main(*sys.argv[2:])
