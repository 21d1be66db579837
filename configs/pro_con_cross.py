"""A cross-encoder on 100 texts with their targets, as in Reuver et al. (2024).

Their Table 3 has .458 macro-F1 on ibmcs, and .498 from FacebookAI/roberta-large-mnli.
"""

from ml_collections import ConfigDict

from stance_jax.config import few_shot


def get_config() -> ConfigDict:
    config = few_shot()
    config.data.datasets = "ibmcs"
    return config
