"""A judge for BTSD that a CPU can train. Not in the paper.

It also sees texts with targets that they are not about, and so cannot learn to ignore the target.
"""

from ml_collections import ConfigDict

from stance_jax import config as recipes


def get_config() -> ConfigDict:
    config = recipes.with_task(recipes.plain_classifier(), "nli_stance")
    config.model.encoder = "cross-encoder/nli-MiniLM2-L6-H768"
    config.data.datasets = "tse,written"
    config.task.rows = "tse=3400,written=400"
    config.task.off_topic = 0.15
    config.task.renamed = config.task.reworded = 0.0
    config.data.max_length = 80
    config.data.eval_limit = 200
    config.data.tf_data = False
    config.train.batch_by = "mixed"
    config.train.batch_size = 32
    config.train.learning_rate = 5e-5
    config.train.epochs = 1
    return config
