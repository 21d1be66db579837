"""A linear model of the entity's priors, its mentions and a stance model's view. Not in the paper.

task.name may also be sentiment.
"""

from ml_collections import ConfigDict

from stance_jax.config import grounding
from stance_jax.domain.records import PHRASE_ENCODER


def get_config() -> ConfigDict:
    config = grounding("target_entity")
    config.context.family = "combined"
    config.context.stance_model = "stance-base"
    config.model.encoder = PHRASE_ENCODER
    config.train.learning_rate = 0.01
    config.train.weight_decay = 0.03
    # Only the last step is scored: a small dev split can prefer one that has not converged.
    config.train.eval_every = 10**9
    return config
