"""Runs the study that a config names, and writes its report.md and results.json."""

import contextlib
import dataclasses
import importlib
from pathlib import Path

import filelock
import jax
from ml_collections import ConfigDict

from stance_jax import config as config_lib
from stance_jax import files
from stance_jax.data import catalog
from stance_jax.data.grounding.source import Source
from stance_jax.data.store import DataStore
from stance_jax.errors import StanceError, unknown
from stance_jax.studies import markdown
from stance_jax.studies.study import Outcome, ShareDone, Study, seeds
from stance_jax.training import run_folder

# Each is a module of this package with a `run(study)`, and says whether workers can share it.
STUDIES = {
    "baselines": True,
    "in_domain": True,
    "leave_one_out": True,
    "analysis": False,
    "few_shot": True,
    "open_target": False,
    "grounding_baselines": False,
    "grounding": True,
    "transfer": True,
}


def _open(config: ConfigDict, workdir: str | Path) -> tuple[Study, dict[str, str]]:
    """The study, and the fingerprints of its data."""
    if "study" not in config:
        raise StanceError("This config describes one run. Train it with `stance-jax train`.")
    if config.study.name not in STUDIES:
        raise unknown("study", config.study.name, STUDIES)
    config, folder = config_lib.checked(config), files.on_disk(workdir)
    seeds(config)
    if "context" not in config:
        catalog.require_compatible(config.data.datasets)
    run_folder.require_same_run(folder, config.to_dict())
    store = DataStore(config.data.dir, config.data.manual_dir)
    if "context" not in config:
        datasets = list(store.prepare(config.data.datasets))
        return Study(config, folder, store, datasets), {
            c.name: store.fingerprint(c) for c in datasets
        }
    source = Source.open(store, config.data.datasets, "sentiment")
    fingerprints = {
        source.choice.name: store.fingerprint(source.choice),
        "the context": files.json_digest(source.context(config.context.dir).to_dict()),
    }
    return Study(config, folder, store, [source.choice]), fingerprints


def _run(study: Study) -> Outcome:
    return importlib.import_module(f"stance_jax.studies.{study.config.study.name}").run(study)


def run_study(config: ConfigDict, workdir: str | Path) -> str:
    """Returns the report. Run again, it computes only the parts that are not yet there."""
    study, fingerprints = _open(config, workdir)
    with run_folder.claim(study.folder, study.config.to_dict(), fingerprints):
        outcome = _run(study)
        results = {"study": config.study.name, "scores": outcome.scores, **outcome.details}
        changed = config_lib.changed_from(config_lib.get_config(config.study.name), study.config)
        setup = {
            "changed": {k: v for k, v in changed.items() if k not in config_lib.OPERATIONAL},
            "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
            "seconds": round(study.seconds()),
        }
        files.write_json(study.folder / "results.json", results | {"setup": setup})
        report = f"{outcome.report}\n\n{markdown.conditions(study.config, study.datasets)}\n"
        with files.whole(study.folder / "report.md") as draft:
            draft.write_text(report, encoding="utf-8")
    return report


def run_share(config: ConfigDict, workdir: str | Path, index: int, count: int) -> None:
    """Computes one worker's share of the runs, beside the others. `run_study` then gathers them."""
    if "study" in config and STUDIES.get(config.study.name) is False:
        raise StanceError(f"The study {config.study.name} trains no runs to share out.")
    study, fingerprints = _open(config, workdir)
    study.folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(study.folder / ".lock"):
        run_folder.record(study.folder, study.config.to_dict(), fingerprints)
    with contextlib.suppress(ShareDone):
        _run(dataclasses.replace(study, share=(index, count)))
