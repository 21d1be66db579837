"""An NLI classifier, to predict with or to start another recipe from as its model.encoder.

data.datasets may also name a table with the columns premise, hypothesis and label.
"""

from ml_collections import ConfigDict

from stance_jax.config import plain_classifier


def get_config() -> ConfigDict:
    config = plain_classifier()
    config.data.datasets = "multi_nli"
    config.data.max_length = 128
    config.train.batch_size = 32
    config.train.epochs = 3
    return config
