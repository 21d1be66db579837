"""How far our float32 hidden states are from transformers', on real weights.

python -m benchmarks.parity

Beside each figure stands the distance between transformers' own float32 and float64 results, which
is what rounding alone does to this model on this text.
"""

import csv

import jax
import numpy as np
import torch
import transformers

import stance_jax
from stance_jax.data import batches, packing
from stance_jax.data.readers import sample
from stance_jax.models import params

_LENGTHS = {
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": (512,),
    "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli": (512,),
    "answerdotai/ModernBERT-base": (512, 2048),
}
_TOLERANCE = 3e-4


def _padded(model: stance_jax.Model, texts: list[str]) -> np.ndarray:  # [tokens, D]
    batch = model.tokenize(texts)
    return np.asarray(model.apply(model.params, batch).hidden)[batch["attention_mask"] > 0]


def _packed(model: stance_jax.Model, texts: list[str]) -> np.ndarray:
    tokens = model.task.encode(texts, [""] * len(texts))
    (layout,) = batches.inference_layouts(tokens, 512, 1)
    rows = packing.gather(layout, tokens.ids, tokens.types)
    hidden = jax.jit(lambda w: params.bind(model.task.architecture, w).encoder(rows))(model.params)
    is_token = layout.segments > 0
    return np.asarray(hidden)[is_token][np.argsort(layout.sources[is_token])]


@torch.inference_mode()
def _theirs(name: str, texts: list[str], length: int, dtype: str) -> np.ndarray:
    inputs = transformers.AutoTokenizer.from_pretrained(name)(
        texts, padding=True, truncation=True, max_length=length, return_tensors="pt"
    )
    hidden = transformers.AutoModel.from_pretrained(name, dtype=dtype)(**inputs).last_hidden_state
    return hidden[inputs["attention_mask"] > 0].numpy()


def _distance(one: np.ndarray, other: np.ndarray) -> str:
    by_token = np.abs(one - other).max(1)
    return f"{by_token.max():.1e} | {np.mean(by_token <= _TOLERANCE):.1%}"


def main() -> None:
    transformers.logging.set_verbosity_error()
    texts = []
    for name in "posts", "debates", "news":
        with (sample.FOLDER / f"{name}.csv").open(encoding="utf-8") as stream:
            texts += [row["text"] for row in csv.DictReader(stream)]
    print("| model | input | ours: largest | within 3e-4 | float64: largest | within 3e-4 |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for name, lengths in _LENGTHS.items():
        cases = [("padded", _padded, texts[:12], 512), ("packed", _packed, texts[:12], 512)]
        cases += [(f"{n:,} tokens", _padded, [" ".join(texts)], n) for n in lengths]
        for case, ours, inputs, length in cases:
            single, double = (_theirs(name, inputs, length, d) for d in ("float32", "float64"))
            found = ours(stance_jax.load(name, max_length=length), inputs)
            distances = " | ".join(_distance(one, single) for one in (found, double))
            print(f"| {name.partition('/')[2]} | {case} | {distances} |", flush=True)


if __name__ == "__main__":
    main()
