"""The tweet's sentiment towards an entity. Pujari et al. (2024), Table 2: 58.07 with Wikipedia."""

from ml_collections import ConfigDict

from stance_jax.config import grounding


def get_config() -> ConfigDict:
    return grounding("sentiment")
