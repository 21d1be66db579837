"""SetFit on 100 texts: .520 macro-F1 on ibmcs in Table 3 of Reuver et al. (2024)."""

from ml_collections import ConfigDict

from stance_jax.config import few_shot


def get_config() -> ConfigDict:
    config = few_shot()
    config.model.encoder = "sentence-transformers/all-roberta-large-v1"
    config.task.name = "setfit"
    config.task.target_template = ""  # The authors' code gives SetFit the text alone.
    config.data.datasets = "ibmcs"
    config.train.learning_rate = 1e-5
    config.train.epochs = 1
    return config
