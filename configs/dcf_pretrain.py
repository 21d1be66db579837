"""DCF's two link tasks (Pujari and Goldwasser, 2021). Name its run as context.dcf."""

from ml_collections import ConfigDict

from stance_jax.config import grounding


def get_config() -> ConfigDict:
    config = grounding("dcf_links")
    config.context.family = "dcf"
    config.train.batch_size = 32
    config.train.learning_rate = 3e-4
    config.train.epochs = 3
    return config
