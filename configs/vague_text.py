"""Does this explanation fit a party's vague text about an event? Pujari et al. (2024), Table 3.

By default it trains on a small model-written sample. data.datasets may name your own table.
"""

from ml_collections import ConfigDict

from stance_jax.config import grounding


def get_config() -> ConfigDict:
    config = grounding("vague_text")
    config.model.encoder = "google-bert/bert-base-uncased"
    config.data.datasets = "sample_vague_text"
    return config
