"""PAR (Feng et al., 2022) on its authors' graph, at their settings. Name its run as context.par."""

from ml_collections import ConfigDict

from stance_jax.config import plain_classifier


def get_config() -> ConfigDict:
    config = plain_classifier()
    config.task.name = "par"
    config.data.datasets = "par"
    config.train.batch_size = 128
    config.train.learning_rate = 1e-3
    config.train.weight_decay = 1e-5
    config.train.warmup = 0.0
    config.train.steps = 6500
    config.train.eval_every = 65
    return config
