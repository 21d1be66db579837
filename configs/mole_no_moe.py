"""Label embeddings alone, without adversary and experts: 64.68 in Hardalov et al.'s Table 5."""

from ml_collections import ConfigDict

from stance_jax import config as recipes


def get_config() -> ConfigDict:
    config = recipes.get_config("mole_no_dann")
    config.model.experts = False
    config.train.batch_by = "mixed"
    return config
