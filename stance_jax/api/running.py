"""The calls that prepare, train and check."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from stance_jax import config as recipes
from stance_jax.runtime import arguments, heap
from stance_jax.runtime.arguments import Names
from stance_jax.runtime.errors import StanceError

if TYPE_CHECKING:
    from stance_jax.tasks.base import Task


def _config(given: ConfigDict | str | Path) -> ConfigDict:
    return recipes.get_config(given) if isinstance(given, str | Path) else given


def prepare(
    datasets: Names, *, data_dir: str | Path = "", manual_dir: str | Path = ""
) -> dict[str, dict[str, int]]:
    """Builds datasets with TFDS, and returns the size of each one's splits."""
    from stance_jax.data.store import DataStore

    store = DataStore(data_dir, manual_dir)
    return {choice.name: store.sizes(choice) for choice in store.prepare(datasets)}


@heap.keeping_freed_memory()
def train(
    config: ConfigDict | str | Path,
    workdir: str | Path,
    *,
    task: "type[Task] | str | None" = None,
    on_metrics: Callable[[int, dict[str, float]], object] | None = None,
) -> dict[str, Any]:
    """Trains a recipe in `workdir`, with a `task` of your own if given. Called again, it resumes.

    After `jax.distributed.initialize`, call it on every host, with a workdir that they share.
    `on_metrics(step, values)` is called on the first host with each line of metrics.jsonl.

    Returns:
        `steps`, and the `best_step` with its `dev_macro_f1`, or that of `train.metric`.
    """
    from stance_jax.training import recipe

    return recipe.train(_config(config), workdir, task, on_metrics)


@heap.keeping_freed_memory()
def sweep(
    config: ConfigDict | str | Path,
    workdir: str | Path,
    grid: Mapping[str, Sequence[Any]] | Sequence[str] = (),
    *,
    task: "type[Task] | str | None" = None,
) -> list[dict[str, Any]]:
    """Trains each combination of the grid's values, and returns the rows of its sweep.csv."""
    from stance_jax.training import sweeping

    return sweeping.sweep(_config(config), workdir, grid, task)


@heap.keeping_freed_memory()
def study(
    config: ConfigDict | str | Path, workdir: str | Path, *, share: str | None = None
) -> dict[str, Any]:
    """Runs a paper's experiment. Returns its results.json and `report`, or for a share nothing."""
    from stance_jax.studies import runner

    if part := arguments.share(share):
        runner.run_share(_config(config), workdir, *part)
        return {}
    return runner.run_study(_config(config), workdir)


def check(
    config: ConfigDict | str | Path | None = None, *, tpu: str = "", simulate: int = 0
) -> dict[str, Any]:
    """Tests this host and reports its `faults`, or gives a recipe's costs on absent devices."""
    arguments.require_at_least(0, simulate=simulate)
    if bool(tpu) + bool(simulate) != (config is not None):
        raise StanceError(
            "To compile a recipe, give --config with one of --tpu and --simulate, as in "
            "--config=mole --simulate=8. To test this host, give no flag."
        )
    if config is None:
        from stance_jax.checks import self_test

        return self_test.run()
    from stance_jax.checks import absent_devices

    return absent_devices.step_costs(_config(config), tpu, simulate)
