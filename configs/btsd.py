"""The judge behind the BTSD measure of Akash et al. (2024): a stance classifier on 19 targets.

Give its run to the open_target study as study.judge.
"""

from ml_collections import ConfigDict

from stance_jax.config import plain_classifier


def get_config() -> ConfigDict:
    config = plain_classifier()
    config.seed = 3
    config.model.encoder = "vinai/bertweet-base"
    config.model.fallback_encoder = "FacebookAI/roberta-base"
    config.data.datasets = "tse"
    config.data.max_length = 128
    config.train.learning_rate = 2e-5
    return config
