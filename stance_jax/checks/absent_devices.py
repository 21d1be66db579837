"""Compiles a recipe for TPUs or simulated devices.

That takes a process of its own, because JAX and libtpu read their settings only once.
"""

import importlib.util
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from stance_jax.runtime.errors import StanceError, first_line, unknown

# By generation: what Google Cloud calls it, and how many units of that name a chip counts for.
_TPU_NAMES = {"v4": ("v4", 2), "v5e": ("v5litepod", 1), "v5p": ("v5p", 2), "v6e": ("v6e", 1)}
_MOST_SIMULATED = 512


def _has_libtpu() -> bool:
    return importlib.util.find_spec("libtpu") is not None


def _tpu_settings(topology: str) -> dict[str, str]:
    """With these, libtpu needs no chip and asks no metadata host."""
    if not (parts := re.fullmatch(r"(\w+):([1-9]\d*(?:x[1-9]\d*){1,2})", topology)):
        raise StanceError(f"--tpu is {topology!r}. Write it like v5e:2x4 or v4:2x2x2.")
    if parts[1] not in _TPU_NAMES:
        raise unknown("TPU generation", parts[1], _TPU_NAMES)
    if not _has_libtpu():
        raise StanceError(
            'The TPU compiler is not installed. In the checkout, run pip install ".[tpu]", which '
            "needs no TPU. Or use --simulate=8."
        )
    name, units = _TPU_NAMES[parts[1]]
    chips = math.prod(map(int, parts[2].split("x")))
    return {
        "TPU_ACCELERATOR_TYPE": f"{name}-{chips * units}",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_LOG_DIR": "disabled",
    }


def step_costs(config: ConfigDict, tpu: str, simulate: int) -> dict[str, Any]:
    """For a TPU topology or, without one, for so many simulated CPU devices."""
    if simulate > _MOST_SIMULATED:
        raise StanceError(f"--simulate is {simulate}, and can be {_MOST_SIMULATED} at most.")
    settings = {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
    settings["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # Absent devices cannot load a program.
    settings |= _tpu_settings(tpu) if tpu else {"JAX_NUM_CPU_DEVICES": str(simulate)}
    # This very package, also where it is not installed.
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    finished = subprocess.run(
        [sys.executable, "-P", "-m", __name__, tpu],
        input=config.to_json(),
        env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(paths)},
        stdout=subprocess.PIPE,
        text=True,
    )
    if finished.returncode:
        raise StanceError(f"The compiler ended with status {finished.returncode}. See above.")
    answer = json.loads(finished.stdout.splitlines()[-1])
    if "error" in answer:
        raise StanceError(answer["error"])
    return answer


def _costs(config: ConfigDict, tpu: str) -> dict[str, Any]:
    import jax
    from jax.experimental import topologies

    from stance_jax.checks import costs

    try:
        devices = topologies.get_topology_desc(tpu, "tpu").devices if tpu else jax.devices()
        return costs.of_step(config, devices)
    except jax.errors.JaxRuntimeError as error:  # A topology that does not exist, or is too small.
        raise StanceError(f"The compiler refused: {first_line(error)}.") from None


if __name__ == "__main__":
    try:
        print(json.dumps(_costs(ConfigDict(json.load(sys.stdin)), sys.argv[1])))
    except (StanceError, OSError) as error:
        print(json.dumps({"error": str(error)}))
