"""Study: the dataset tables and figures of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import as_study, defaults


def get_config() -> ConfigDict:
    return as_study(defaults(), "analysis", tsne_rows=25_000, label_vectors="", held_out_results="")
