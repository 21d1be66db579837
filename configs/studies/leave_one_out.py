"""Study: each dataset held out in turn, as in Table 6 of Hardalov et al. (2021)."""

from ml_collections import ConfigDict

from stance_jax.config import as_study, defaults


def get_config() -> ConfigDict:
    return as_study(defaults(), "leave_one_out", held_out="", mappings="", label_vectors="")
