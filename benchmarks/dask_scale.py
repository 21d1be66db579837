"""How `predict` on Dask scales, with a model that only waits, and whether its labels are the same.

python -m benchmarks.dask_scale --manual_dir=raw
"""

import dataclasses
import resource
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from absl import app, flags

import stance_jax
from stance_jax.data.store import DataStore
from stance_jax.labelling import on_dask

_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_MODEL = flags.DEFINE_string("model", "stance-base", "That labels the real posts.")


class Waiting(stance_jax.Backend):
    @dataclasses.dataclass(frozen=True)
    class Options(stance_jax.Backend.Options):
        seconds: float = 0  # For each row.

    window = 8192

    def start(self, rows, on_progress):
        time.sleep(self.options.seconds * len(rows))
        return lambda: [{"prediction": "favor", "status": "ok"}] * len(rows)


def _in_parts(folder: Path, parts: int, rows: int) -> Path:
    folder.mkdir()
    for part in range(parts):
        texts = [f"Post {row} of part {part}" for row in range(rows)]
        pq.write_table(pa.table({"text": texts}), folder / f"{part}.parquet")
    return folder


def _seconds(source: Path, workers: int) -> float:
    """On a cluster that is running, whose workers have imported the libraries."""
    with on_dask.connected(on_dask.ClusterOptions(workers=workers)) as client:
        asked = {"backend": Waiting, "target": "trams", "scheduler": client.scheduler.address}
        stance_jax.predict(source, f"{source}_warm_{workers}", **asked, seconds=0.001)
        start = time.perf_counter()
        stance_jax.predict(source, f"{source}_{workers}", **asked, seconds=0.01)
        return time.perf_counter() - start


def _same_labels(folder: Path) -> str:
    store = DataStore("", _MANUAL_DIR.value)
    posts = store.read(next(store.prepare("semeval2016t6")), "train", 2000)
    table = pa.Table.from_pylist([post._asdict() for post in posts])
    (source := folder / "posts").mkdir()
    for part in range(8):
        pq.write_table(table.slice(250 * part, 250), source / f"{part}.parquet")
    alone = stance_jax.predict(table, model=_MODEL.value)["prediction"].to_pylist()
    output = stance_jax.predict(source, folder / "labelled", model=_MODEL.value, workers=2)
    shared = pq.read_table(output)["prediction"].to_pylist()
    return f"{sum(a == b for a, b in zip(alone, shared, strict=True)):,} of {len(alone):,}"


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for parts in 20, 200:  # First, while this process's peak is the client's alone.
            source = _in_parts(folder / f"parts_{parts}", parts, 10_000)
            stance_jax.predict(source, f"{source}_out", backend=Waiting, target="trams", workers=2)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"The client's peak after {parts * 10_000:,} rows: {peak:.0f} MB")
        source = _in_parts(folder / "waiting", 64, 100)
        one, eight = (_seconds(source, workers) for workers in (1, 8))
        print(f"One worker: {one:.1f} s. Eight: {eight:.1f} s, or {one / eight:.1f} times as fast.")
        print(f"Real posts that two workers label as one process does: {_same_labels(folder)}")


if __name__ == "__main__":
    app.run(main)
