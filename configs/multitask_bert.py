"""BERT with one head a dataset: 63.11 in Table 5 of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import plain_classifier


def get_config() -> ConfigDict:
    config = plain_classifier()
    config.model.encoder = "google-bert/bert-base-uncased"
    config.train.learning_rate = 3e-5
    config.train.warmup = 0.1
    return config
