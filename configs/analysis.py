"""Study: the dataset tables and figures of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import study_defaults


def get_config() -> ConfigDict:
    return study_defaults("analysis", tsne_rows=25_000, label_vectors="", held_out_results="")
