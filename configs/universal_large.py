"""`universal` on a large encoder."""

from ml_collections import ConfigDict

from stance_jax import config as recipes


def get_config() -> ConfigDict:
    config = recipes.get_config("universal")
    config.model.encoder = "FacebookAI/roberta-large-mnli"
    config.train.learning_rate = 1e-5
    return config
