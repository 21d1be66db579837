"""The adapter of the built-in model stance-large. docs/models.md has its scores."""

from ml_collections import ConfigDict

from stance_jax import config as recipes


def get_config() -> ConfigDict:
    config = recipes.get_config("stance_base")
    config.model.encoder = (
        "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli@"
        "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7"
    )
    config.model.lora_layers = 14
    config.train.learning_rate = 5e-4
    return config
