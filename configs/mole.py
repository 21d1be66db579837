"""MoLE as in Hardalov et al. (2021): 65.55 mean macro-F1 over 16 datasets in their Table 5.

stance-jax train --config=mole --workdir=runs/mole --config.data.manual_dir=raw
"""

from ml_collections import ConfigDict

from stance_jax.config import defaults


def get_config() -> ConfigDict:
    return defaults()
