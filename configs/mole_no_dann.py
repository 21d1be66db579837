"""MoLE without its adversary: 65.40 in Table 5 of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.task.adversary_weight = 0.0
    return config
