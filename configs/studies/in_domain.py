"""Study: multi-task models, MoLE and its ablations, from Table 5 of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import as_study, defaults


def get_config() -> ConfigDict:
    return as_study(defaults(), "in_domain", systems="")
