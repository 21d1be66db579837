"""The model that we recommend for labels and targets that it has never seen.

docs/results.md has what was tried and what is measured.
"""

from ml_collections import ConfigDict

from stance_jax.config import plain_classifier


def get_config() -> ConfigDict:
    config = plain_classifier()
    config.model.encoder = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    config.task.group_vectors = True
    config.task.label_prior = True
    config.task.target_template = "I support {target}."
    config.data.datasets = "all/sound"
    config.data.max_length = 128
    config.train.batch_by = "square_root"
    config.train.learning_rate = 3e-5
    config.train.steps = 4000
    config.train.eval_every = 1000
    return config
