"""Study: majority, random and TF-IDF baselines, from Table 5 of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import as_study, defaults


def get_config() -> ConfigDict:
    return as_study(defaults(), "baselines", systems="")
