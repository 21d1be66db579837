"""Time and peak memory of `shares` and `regress` on a long CSV file, beside reading it. Linux only.

python -m benchmarks.estimate_scale
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from absl import app, flags

_ROWS = flags.DEFINE_integer("rows", 2_000_000, "In the table.")
_LABELS = ("favor", "against", "none")
_CALLS = {
    "reading": "from stance_jax import tables; tables.Table('in.csv', ['text'], tables.NO_FLAGS)",
    "`shares`": "stance_jax.shares('in.csv')",
    "`shares` by group and month, clustered": "stance_jax.shares('in.csv', by='party', "
    "time_column='time', cluster_column='author')",
    "`regress`, linear": "stance_jax.regress('in.csv', 'favor ~ party + age')",
    "`regress`, logistic and clustered": "stance_jax.regress('in.csv', 'favor ~ party + age', "
    "family='logistic', cluster_column='author')",
}


def _write(path: Path, count: int) -> None:
    generator = random.Random(0)
    words = [f"word{i}" for i in range(5000)]
    with path.open("w", encoding="utf-8") as stream:
        stream.write("id,author,party,age,time,text,label,prediction,p_favor,p_against,p_none\n")
        for number in range(count):
            gold, sure = generator.randrange(3), 0.4 + 0.6 * generator.random()
            guess = gold if generator.random() < sure else generator.randrange(3)
            cells = [
                number,
                f"user{generator.randrange(count // 10)}",
                "DRI"[number % 3],
                generator.randrange(18, 90),
                time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1.7e9 + 3e7 * number / count)),
                " ".join(generator.choices(words, k=16)),
                (_LABELS[gold] if generator.random() < 4000 / count else ""),
                _LABELS[guess],
                *(f"{sure if i == guess else (1 - sure) / 2:.8f}" for i in range(3)),
            ]
            stream.write(",".join(map(str, cells)) + "\n")


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder, "in.csv"), _ROWS.value)
        print("| work | seconds | peak MB |")
        for name, call in _CALLS.items():
            program = f"import sys, stance_jax; {call}; assert 'jax' not in sys.modules"
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-c", program], cwd=folder)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{name} failed")
            seconds = time.perf_counter() - start
            print(f"| {name} | {seconds:.1f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
