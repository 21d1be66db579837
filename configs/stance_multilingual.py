"""The adapter of the built-in model stance-multilingual. docs/models.md has its scores."""

from ml_collections import ConfigDict

from stance_jax import config as recipes

ROWS = {
    "xstance/mixed": 1800,
    "arabicstancex": 1000,
    "cstance": 600,
    "ans": 300,
    "written_languages": 567,
    "written": 900,
    "written_hard": 400,
    "pstance": 700,
    "mtcsd/named": 200,
    "vast/sound": 200,
    "ibm30k": 200,
    "emergent": 200,
    "rumor": 200,
}


def get_config() -> ConfigDict:
    config = recipes.get_config("stance_base")
    config.model.encoder = (
        "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7@"
        "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"
    )
    config.data.datasets = ",".join(ROWS)
    config.task.rows = ",".join(f"{name.partition('/')[0]}={n}" for name, n in ROWS.items())
    config.task.most_words = 50
    config.task.off_topic = 0.08
    config.data.eval_limit = 5
    return config
