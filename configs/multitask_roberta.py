"""RoBERTa with one head a dataset: 65.12 in Table 5 of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import plain_classifier


def get_config() -> ConfigDict:
    return plain_classifier()
