"""Is this entity a target of the tweet? Pujari et al. (2024), Table 2: 68.62 with Wikipedia.

context.family chooses among the models of that table.
"""

from ml_collections import ConfigDict

from stance_jax.config import grounding


def get_config() -> ConfigDict:
    return grounding("target_entity")
