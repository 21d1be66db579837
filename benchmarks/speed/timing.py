"""What a program's own process does with its work. It imports neither JAX nor PyTorch."""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stance_jax.runtime import heap

LORA_RANK = 8


def precision_of(program: str) -> str:
    """Empty for a program that names none."""
    return program.partition(" in ")[2]


def read_job() -> dict[str, Any]:
    return json.loads(Path(sys.argv[1], "job.json").read_text())


def allocator_for(job: dict[str, Any]) -> contextlib.AbstractContextManager:
    """The one that `train` sets up, for the peers too."""
    is_training = job["kind"] != "encoder"
    return heap.keeping_freed_memory() if is_training else contextlib.nullcontext()


def print_seconds(one_pass: Callable[[], object], repeats: int) -> None:
    """`one_pass` must wait for its device. The first one compiles."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        one_pass()
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))
