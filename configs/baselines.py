"""Study: majority, random and TF-IDF baselines, from Table 5 of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import study_defaults


def get_config() -> ConfigDict:
    return study_defaults("baselines", systems="")
