"""Runs the study that a config names, and writes its report.md and results.json."""

import importlib
from pathlib import Path

from ml_collections import ConfigDict

from stance_jax import config as config_lib
from stance_jax import files
from stance_jax.data import catalog
from stance_jax.data.store import DataStore
from stance_jax.errors import StanceError, unknown
from stance_jax.studies import markdown
from stance_jax.studies.study import Study, seeds
from stance_jax.training import run_folder

# Each is a module of this package with a `run(study)`.
STUDIES = (
    "baselines",
    "in_domain",
    "leave_one_out",
    "analysis",
    "few_shot",
    "open_target",
    "grounding_baselines",
    "grounding",
    "transfer",
)


def run_study(config: ConfigDict, workdir: str | Path) -> str:
    """Returns the report. Run again, it computes only the parts that are not yet there."""
    if "study" not in config:
        raise StanceError("This config describes one run. Train it with `stance-jax train`.")
    if config.study.name not in STUDIES:
        raise unknown("study", config.study.name, STUDIES)
    config = config_lib.checked(config)
    seeds(config)
    catalog.require_compatible(config.data.datasets)
    folder, settings = Path(workdir).expanduser(), config.to_dict()
    run_folder.require_same_run(folder, settings)

    store = DataStore(config.data.dir, config.data.manual_dir)
    datasets = list(store.prepare(config.data.datasets))
    with run_folder.claim(folder, settings, {c.name: store.fingerprint(c) for c in datasets}):
        module = importlib.import_module(f"stance_jax.studies.{config.study.name}")
        outcome = module.run(Study(config, folder, store, datasets))
        results = {"study": config.study.name, "scores": outcome.scores, **outcome.details}
        files.write_json(folder / "results.json", results)
        report = f"{outcome.report}\n\n{markdown.conditions(config, datasets)}\n"
        with files.whole(folder / "report.md") as draft:
            draft.write_text(report, encoding="utf-8")
    return report
