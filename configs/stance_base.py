"""The adapter of the built-in model stance-base. docs/models.md has its scores."""

from ml_collections import ConfigDict

from stance_jax import config as recipes

ROWS = {
    "written": 2000,
    "pstance": 900,
    "mtcsd/named": 450,
    "vast/sound": 450,
    "ibm30k": 400,
    "perspectrum": 200,
    "ibmcs": 200,
    "emergent": 200,
    "rumor": 200,
}


def get_config() -> ConfigDict:
    config = recipes.with_task(recipes.plain_classifier(), "nli_stance")
    config.model.encoder = (
        "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli@6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
    )
    config.model.lora_rank = 8
    config.model.dropout = False
    config.data.datasets = ",".join(ROWS)
    config.task.rows = ",".join(f"{name.partition('/')[0]}={n}" for name, n in ROWS.items())
    config.task.most_words = 60
    config.data.max_length = 112
    config.data.eval_limit = 20
    config.data.tf_data = False
    config.train.freeze = "pooler,labels"
    config.train.batch_by = "mixed"
    config.train.batch_size = 16
    config.train.learning_rate = 7e-4
    config.train.epochs = 1
    config.train.log_every = 5
    config.train.checkpoint_every = 100
    return config
