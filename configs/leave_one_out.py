"""Study: each dataset held out in turn, as in Table 6 of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import study_defaults


def get_config() -> ConfigDict:
    return study_defaults("leave_one_out", held_out="", mappings="", label_vectors="")
