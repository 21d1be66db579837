"""What a lower precision does to the labels of the speed benchmark's tweets. Nothing is timed.

python -m benchmarks.precisions --manual_dir=raw --work=tweets_large --precision=int8
"""

import tempfile
from pathlib import Path

import pandas as pd
from absl import app, flags

import stance_jax
from benchmarks.speed import workloads
from stance_jax.data.store import DataStore

_WORK = flags.DEFINE_enum("work", "tweets_base", ["tweets_base", "tweets_large"], "The model.")
_PRECISION = flags.DEFINE_string("precision", "auto", "To compare with float32.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")


def main(_: list[str]) -> None:
    size = workloads.SIZES["cpu"][_WORK.value]
    with tempfile.TemporaryDirectory() as folder:
        workloads.build(_WORK.value, size, DataStore("", _MANUAL_DIR.value), Path(folder))
        posts = pd.read_csv(Path(folder, "posts.csv"), keep_default_na=False)
    lower, exact = (
        stance_jax.predict(posts, model=size.encoder, precision=precision)
        for precision in (_PRECISION.value, "float32")
    )
    print(f"float32's label: {(lower['prediction'] == exact['prediction']).mean():.2%}")
    for name, labelled in (_PRECISION.value, lower), ("float32", exact):
        print(f"macro-F1 in {name}: {stance_jax.score(labelled)['macro_f1']:.2f}")


if __name__ == "__main__":
    app.run(main)
