"""Whether reading a reply with its parent helps, on mtcsd's test rows.

python -m benchmarks.parent_post --manual_dir=raw
"""

import pandas as pd
from absl import app, flags

import stance_jax

_MANUAL_DIR = flags.DEFINE_string("manual_dir", None, "Raw files.", required=True)
_MODEL = flags.DEFINE_string("model", "stance-base", "Anything that `predict` takes.")
_ROWS = flags.DEFINE_integer("rows", 600, "Replies, drawn at random.")


def main(_: list[str]) -> None:
    table = pd.read_csv(f"{_MANUAL_DIR.value}/tables/mtcsd/test.csv", keep_default_na=False)
    replies = table[table["parent_text"] != ""].sample(_ROWS.value, random_state=0)
    alone, both = (
        stance_jax.predict(replies, model=_MODEL.value, parent_column=column)
        for column in (None, "parent_text")
    )
    for name, labelled in ("alone", alone), ("with the parent", both):
        print(f"{name}: {stance_jax.score(labelled)['macro_f1']:.1f}")
    print(
        "gain: {difference:+.1f} ({low:+.1f} to {high:+.1f})".format(
            **stance_jax.compare(alone, both)
        )
    )


if __name__ == "__main__":
    app.run(main)
