"""The same job on Dask: over a folder of Parquet parts, or over a Dask DataFrame."""

import contextlib
import dataclasses
import itertools
import logging
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stance_jax.domain.records import EMPTY_TEXT, OK
from stance_jax.labelling import job
from stance_jax.labelling.labeller import Labeller
from stance_jax.runtime import arguments, files
from stance_jax.runtime import log as log_lib
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import Held, log, progress
from stance_jax.runtime.options import option
from stance_jax.tables import NO_FLAGS, is_table
from stance_jax.tables.base import parts_of

_RECEIPTS = "_stance_jax"  # Readers of Parquet pass over a name that starts so.


@dataclasses.dataclass(frozen=True)
class ClusterOptions:
    workers: int | None = option(
        None, "Label a folder of Parquet parts with so many Dask workers on this machine."
    )
    scheduler: str = option(
        "", "Label a folder of Parquet parts on the Dask cluster at this address."
    )

    @property
    def is_asked_for(self) -> bool:
        return self.workers is not None or bool(self.scheduler)


def is_lazy(frame: Any) -> bool:
    return hasattr(frame, "map_partitions")


def label_frame(labeller: Labeller, frame: Any) -> Any:
    import dask

    # The model names the columns, so one worker loads it now.
    columns = dask.delayed(labeller)(frame._meta).compute()
    return frame.map_partitions(labeller, meta=columns, clear_divisions=True)


def _gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return list(filter(None, visible.split(",")))
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    found = (
        subprocess.run(query, capture_output=True, text=True) if shutil.which(query[0]) else None
    )
    return found.stdout.split() if found and not found.returncode else []


def _take_own_devices(number: int, workers: int, gpus: list[str]) -> None:
    """Before JAX starts in a worker. Threads that start later inherit its cores."""
    if hasattr(os, "sched_setaffinity") and workers <= len(cores := os.sched_getaffinity(0)):
        os.sched_setaffinity(0, sorted(cores)[number::workers])
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Workers may share one.


@contextlib.contextmanager
def connected(cluster: ClusterOptions) -> Iterator[Any]:
    """A client of that scheduler, or of workers here that listen on loopback alone."""
    try:
        import dask
        import distributed
    except ImportError:
        raise StanceError(
            '--workers and --scheduler need Dask. In a checkout, run: pip install ".[dask]"'
        ) from None
    if cluster.scheduler:
        with distributed.Client(cluster.scheduler) as client:
            yield client
        return
    workers, gpus = cluster.workers or 1, _gpus()

    class OwnDevices(distributed.WorkerPlugin):  # Also for a worker that is started again.
        def setup(self, worker: Any) -> None:
            _take_own_devices(int(worker.name), workers, gpus)

    # Dask's setting has glibc hand back every large block, which the next batch needs again.
    keeps_memory = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
    # It would tell of every worker that comes and goes, and call a clean end "Lost all workers".
    logging.getLogger("distributed").setLevel(logging.ERROR)
    with (
        dask.config.set(keeps_memory),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=0,  # Or a model's weights would count as a leak.
            silence_logs="ERROR",
        ) as local,
        distributed.Client(local) as client,
    ):
        client.register_plugin(OwnDevices())
        yield client


def _label_part(name: str, labeller: Labeller, source: Path, output: Path) -> dict[str, Any]:
    """On a worker. A part's receipt says that it is finished, how, and from what."""
    path, digest = output / _RECEIPTS / f"{name}.json", files.file_digest(source / name)
    with labeller.in_use() as (backend, said):
        settings = files.json_digest([backend.identity, backend.options.where])
        others = (one for one in [path, *_first_receipt(output)] if one.exists())
        if any(files.read_json(one)["settings"] != settings for one in others):
            raise StanceError(
                f"{output} has parts that were labelled with another model, other labels or "
                "another target. Use the flags that made them, or name another output."
            )
        receipt = files.read_json(path) if path.exists() and (output / name).exists() else {}
        # An LLM is asked again for the rows that it failed on, and has the rest in its cache.
        has_gaps = backend.resumes_itself and receipt.get("statuses", {}).keys() - {OK, EMPTY_TEXT}
        if is_kept := receipt.get("input") == digest and not has_gaps:
            return receipt | {"said": said, "is_kept": is_kept}
        table = backend.options.table(source / name, NO_FLAGS)
        _, tally = job.run(backend, table, output / name, is_whole=False)
        receipt = {"settings": settings, "input": digest, "facts": backend.facts, **vars(tally)}
        files.write_json(path, receipt)
    return receipt | {"said": said, "is_kept": is_kept}


def _receipt_or_refusal(name: str, **shared: Any) -> dict[str, Any] | StanceError:
    """Raised on a worker, a user's mistake would be logged there with a traceback."""
    try:
        return _label_part(name, **shared)
    except StanceError as refusal:
        return refusal


def _first_receipt(output: Path) -> list[Path]:
    return list(itertools.islice((output / _RECEIPTS).rglob("[!.]*.json"), 1))


def _report(labeller: Labeller, counts: list[int]) -> Held:
    with labeller.in_use() as (backend, said):
        backend.report(counts)
    return said


def _parts(given: Any, output: Path | None) -> tuple[Path, Path, list[str]]:
    """The two folders, and the parts' names in either."""
    source = files.on_disk(given).resolve() if isinstance(given, str | Path) else None
    is_a_file = (
        output and is_table(output) and output.suffix != ".parquet"
    )  # Spark names folders so.
    if not (source and output and source.is_dir() and parts_of(source)) or is_a_file:
        raise StanceError(
            "With --workers or --scheduler, the input is a folder of Parquet files and the output "
            "is a folder too. docs/dask.md shows how to make one from a CSV file."
        )
    output, names = output.resolve(), [str(part.relative_to(source)) for part in parts_of(source)]
    if output.is_relative_to(source) or source.is_relative_to(output):
        raise StanceError(f"The output {output} and the input must not lie inside each other.")
    if not (output / _RECEIPTS).is_dir():
        files.require_unused(output)
    elif strays := {str(part.relative_to(output)) for part in parts_of(output)} - {*names}:
        raise StanceError(
            f"{output} has {min(strays)}, which {source} has not, so rows might count twice. "
            "Remove it, or name another output."
        )
    return source, output, names


def label_folder(
    labeller: Labeller,
    given: Any,
    output: Path | None,
    cluster: ClusterOptions,
    own: job.JobOptions,
) -> Path:
    if own.share or (cluster.workers is not None and cluster.scheduler):
        raise StanceError("Give only one of --workers, --scheduler and --share.")
    arguments.require_at_least(1, workers=1 if cluster.workers is None else cluster.workers)
    source, folder, names = _parts(given, output)
    labeller.chosen().options.table(source / names[0], NO_FLAGS)  # A wrong column fails at once.
    record, tally, said, kept = own.record_path(), job.Tally(), set[str](), 0
    with (
        connected(cluster) as client,
        files.sole_writer(folder / _RECEIPTS),
        progress("labelling", len(names), "part", lasting=True) as bar,
    ):
        from distributed import KilledWorker, as_completed

        shared = {"labeller": labeller, "source": source, "output": folder}
        try:
            for _, receipt in as_completed(
                client.map(_receipt_or_refusal, names, pure=False, **shared), with_results=True
            ):
                if isinstance(receipt, StanceError):
                    raise receipt
                tally.add(receipt["statuses"], receipt["counts"], receipt["fingerprint"])
                log_lib.say_once(receipt["said"], said)
                kept += receipt["is_kept"]
                bar.update()
        except KilledWorker:
            raise StanceError(
                "Workers have died several times on one part, perhaps for lack of memory. Use "
                "fewer on each machine. Finished parts are kept."
            ) from None
        counted = client.submit(_report, labeller, tally.counts).result() if tally.counts else []
    if kept:
        log.info(f"Parts that were finished already: {kept} of {len(names)}.")
    tally.tell(output, receipt["facts"], record)
    log_lib.say_once(counted, said)
    return output or folder
