"""Chooses the similarity below which `discover --targets` calls a text unrelated.

python benchmarks/listed_targets.py --manual_dir=raw

It reads dev rows of `tse` that take a side. Half of their targets are listed, and the rest
should come out as unrelated.
"""

from absl import app, flags

from stance_jax.data.store import DataStore
from stance_jax.domain import metrics
from stance_jax.domain.records import PHRASE_ENCODER
from stance_jax.open_target import keyphrases, local

_DATA_DIR = flags.DEFINE_string("data_dir", "", "The prepared datasets.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_ROWS = flags.DEFINE_integer("rows", 500, "Dev rows to draw.")


def main(_: list[str]) -> None:
    store = DataStore(_DATA_DIR.value, _MANUAL_DIR.value)
    (choice,) = store.prepare("tse")
    rows = [row for row in store.read(choice, "dev", _ROWS.value) if row.label != "none"]
    names = sorted({row.target.lower() for row in rows} - {"legalization of abortion"})
    rows, listed = [row for row in rows if row.target.lower() in names], tuple(names[::2])
    gold = [t if t in listed else local.UNRELATED for t in (row.target.lower() for row in rows)]
    texts, ranker = [row.text for row in rows], local.Ranker(PHRASE_ENCODER)
    phrases = [keyphrases.candidates(text, 4) for text in texts]
    for threshold in (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7):
        chosen = ranker.targets(texts, phrases, local.Listing(listed, threshold))
        predicted = [target or local.UNRELATED for target in chosen]
        score = metrics.macro_f1(metrics.confusion(gold, predicted, [*listed, local.UNRELATED]))
        print(f"| {threshold} | {score:.1f} |")


if __name__ == "__main__":
    app.run(main)
