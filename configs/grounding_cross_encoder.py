"""A fine-tuned encoder that reads author, party and event beside the post. Not in the paper.

task.name may also be sentiment or vague_text.
"""

from ml_collections import ConfigDict

from stance_jax.config import grounding


def get_config() -> ConfigDict:
    config = grounding("target_entity")
    config.context.family = "cross_encoder"
    config.task.label_prior = True
    config.train.learning_rate = 3e-5
    config.train.epochs = 3
    return config
