"""Runs us and the peers in turn, each in a process of its own, and prints one table.

python -m benchmarks.speed --manual_dir=raw
"""

import dataclasses
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from absl import app, flags

from benchmarks.speed import processes, workloads
from benchmarks.speed.processes import Result
from benchmarks.speed.workloads import Work
from stance_jax.data.store import DataStore

_DEVICE = flags.DEFINE_enum(
    "device", "gpu" if shutil.which("nvidia-smi") else "cpu", ["cpu", "gpu"], "Where."
)
_WORKS = flags.DEFINE_list("works", [], "Some of: mole, step, five_epochs, encoder, predict.")
_PEERS = flags.DEFINE_list("peers", [], "Only these peers, such as eager,compiled.")
_REPEATS = flags.DEFINE_integer("repeats", 3, "Timed passes of each, after one that compiles.")
_ENCODER = flags.DEFINE_string("encoder", "", "In place of each work's own, to rehearse.")
_SCALE = flags.DEFINE_float("scale", 1.0, "Times the usual number of rows and steps.")
_DATA_DIR = flags.DEFINE_string("data_dir", "", "The prepared datasets.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_COLUMNS = (
    "work",
    "program",
    "examples/s",
    "range",
    "seconds",
    "our speed over its",
    "compile s",
    "peak GB",
    "of matmul rate",
    "device busy",
)


def _row(work: Work, name: str, result: Result, ours: Result, matmul_rate: float) -> str:
    rates = sorted(work.examples / seconds for seconds in result.seconds)
    median = statistics.median(result.seconds)
    cells = [
        work.name,
        name,
        f"{statistics.median(rates):,.2f}",
        f"{rates[0]:,.2f} to {rates[-1]:,.2f}",
        f"{median:.1f}",
        f"{median / statistics.median(ours.seconds):.2f}",
        f"{max(result.first_seconds - median, 0):.0f}" if result.first_seconds else "-",
        f"{result.peak_bytes / 1e9:.2f}",
        f"{work.flops / median / matmul_rate:.0%}" if work.flops else "-",
        f"{result.busy:.0%}" if result.busy else "-",
    ]
    return f"| {' | '.join(cells)} |"


def main(_: list[str]) -> None:
    device, store = _DEVICE.value, DataStore(_DATA_DIR.value, _MANUAL_DIR.value)
    sizes = workloads.SIZES[device]
    rate = processes.matmul_rate(device)
    print(f"Matrix products on this {device}: {rate / 1e12:.3f} TFLOP/s.\n")
    print(f"| {' | '.join(_COLUMNS)} |\n| --- | --- |" + " ---: |" * 8, flush=True)
    for name in _WORKS.value or sizes:
        size = (workloads.SIZES["gpu"] | sizes)[name].scaled(_SCALE.value, _ENCODER.value)
        with tempfile.TemporaryDirectory() as folder:
            work = workloads.build(name, size, store, Path(folder))
            job = dataclasses.asdict(work) | {"device": device, "repeats": _REPEATS.value}
            job |= {"data_dir": _DATA_DIR.value, "manual_dir": _MANUAL_DIR.value}
            Path(folder, "job.json").write_text(json.dumps(job))
            peers = [peer for peer in size.peers if peer in (_PEERS.value or size.peers)]
            ours = processes.run(job, "stance_jax", Path(folder))
            print(_row(work, "stance_jax", ours, ours, rate), flush=True)
            for peer in peers:
                print(
                    _row(work, peer, processes.run(job, peer, Path(folder)), ours, rate), flush=True
                )


if __name__ == "__main__":
    app.run(main)
