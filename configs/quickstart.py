"""MoLE on the model-written sample, small enough for a laptop. launch/quickstart.sh runs it."""

from ml_collections import ConfigDict

from stance_jax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.model.encoder = "sentence-transformers/all-MiniLM-L6-v2"
    config.data.datasets = "sample"
    config.data.max_length = 64
    config.train.batch_size = 16
    config.train.learning_rate = 1e-4
    config.train.steps = 80
    config.train.eval_every = 40
    config.train.log_every = 10
    return config
