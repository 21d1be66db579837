"""Starts each program, and measures what can be seen from outside it."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

_GPU = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
_SAMPLER = [
    "nvidia-smi",
    f"--id={_GPU}",
    "--query-gpu=utilization.gpu,memory.used",
    "--format=csv,noheader,nounits",
    "--loop-ms=200",
]
_MATMUL = """
import sys, time, jax
size, dtype = (8192, "bfloat16") if sys.argv[1] == "gpu" else (2048, "float32")
x = jax.random.normal(jax.random.key(0), (size, size), dtype)
product, best = jax.jit(jax.numpy.matmul), 1e9
for _ in range(8):
    start = time.perf_counter()
    product(x, x).block_until_ready()
    best = min(best, time.perf_counter() - start)
print(2 * size**3 / best)
"""


class Result(NamedTuple):
    seconds: list[float]
    first_seconds: float  # Of the pass that compiled; 0 where there was none.
    peak_bytes: float  # On a GPU the device's, and otherwise the process's.
    busy: float = 0  # The GPU's mean utilisation, for whole processes.


class _Finished(NamedTuple):
    output: str
    seconds: float
    peak_bytes: float
    busy: float


def _finish(arguments: list[Any], device: str, cache: Path) -> _Finished:
    environment = os.environ | {
        "JAX_PLATFORMS": "cuda" if device == "gpu" else "cpu",
        "CUDA_VISIBLE_DEVICES": _GPU,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # Empty at first, so that each program's first pass really compiles.
        "JAX_COMPILATION_CACHE_DIR": str(cache / "jax"),
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
    }
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as sampled:
        sampler = subprocess.Popen(_SAMPLER, stdout=sampled) if device == "gpu" else None
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=printed, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, peak, busy = time.perf_counter() - start, usage.ru_maxrss * 1024, 0.0
        if sampler:
            sampler.terminate()
            sampler.wait()
            sampled.seek(0)
            samples = [
                [float(cell) for cell in line.split(",")] for line in sampled if line.endswith("\n")
            ]
            busy, peak = (
                statistics.fmean(s[0] for s in samples) / 100,
                max(s[1] for s in samples) * 2**20,
            )
        if status:
            raise SystemExit(f"{arguments[:3]} failed. Its error is above.")
        printed.seek(0)
        return _Finished(printed.read(), seconds, peak, busy)


def matmul_rate(device: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return float(_finish(["-c", _MATMUL, device], device, Path(cache)).output)


def _whole_command(job: Mapping[str, Any], program: str, folder: Path, number: int) -> list[Any]:
    if program == "pipeline":
        return ["-m", "benchmarks.speed.pipeline", folder]
    if job["name"] == "predict":
        files = f"--input={folder}/posts.csv", f"--output={folder}/ours.csv"
        return ["-m", "stance_jax", "predict", f"--model={job['encoder']}", *files]
    settings = {
        "model.encoder": job["encoder"],
        "data.dir": job["data_dir"],
        "data.manual_dir": job["manual_dir"],
    }
    overrides = [f"--config.{key}={value}" for key, value in settings.items()]
    return [
        "-m",
        "stance_jax",
        "train",
        "--config=mole",
        f"--workdir={folder}/run{number}",
        *overrides,
    ]


def run(job: Mapping[str, Any], program: str, folder: Path) -> Result:
    device = job["device"]
    if job["name"] not in ("predict", "five_epochs"):
        module = "ours" if program == "stance_jax" else "peers"
        done = _finish(["-m", f"benchmarks.speed.{module}", folder, program], device, folder)
        first, *later = json.loads(done.output.splitlines()[-1])
        return Result(later, first, done.peak_bytes)
    compiles = program == "stance_jax"
    commands = (_whole_command(job, program, folder, n) for n in range(compiles + job["repeats"]))
    runs = [_finish(command, device, folder) for command in commands]
    timed = runs[compiles:]
    return Result(
        [one.seconds for one in timed],
        runs[0].seconds * compiles,
        max(one.peak_bytes for one in runs),
        statistics.fmean(one.busy for one in timed),
    )
