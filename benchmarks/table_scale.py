"""Time and peak memory of `predict` on a tiny random model, as a CSV file grows. Linux only.

python -m benchmarks.table_scale
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from absl import app, flags

from tests import tiny

_ROWS = flags.DEFINE_list("rows", ["200000", "2000000"], "The sizes to run.")


def write_distinct_rows(path: Path, count: int) -> None:
    words = sorted(
        {word for row in tiny.sample_rows() for word in row["text"].split() if word.isalpha()}
    )
    generator = random.Random(0)
    with path.open("w", encoding="utf-8") as stream:
        stream.write("id,text,target\n")
        for number in range(count):
            stream.write(f"{number},{' '.join(generator.choices(words, k=10))},bike lanes\n")


def measure(folder: Path, count: int) -> tuple[float, float]:
    """Seconds and peak megabytes of the whole process."""
    write_distinct_rows(folder / "in.csv", count)
    arguments = ["predict", "--model=./model", "--input=in.csv", "--output=out.csv"]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "stance_jax", *arguments], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("predict failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tiny.save_model(folder / "model", labels=tiny.NLI_LABELS, num_hidden_layers=1)
        measure(folder, 1000)  # Fills the compilation cache.
        print("| rows | seconds | peak MB |")
        for count in map(int, _ROWS.value):
            seconds, megabytes = measure(folder, count)
            print(f"| {count:,} | {seconds:.0f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
