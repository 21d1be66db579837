"""Damages sound tables and replies at random. Any error but a StanceError, or a hang, is a fault.

python -m benchmarks.fuzz --minutes=10
"""

import contextlib
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from absl import app, flags

from stance_jax import StanceError, tables
from stance_jax.estimates import periods
from stance_jax.llm import replies
from stance_jax.runtime.log import log
from stance_jax.tables import spelling

_MINUTES = flags.DEFINE_float("minutes", 10, "How long.")
_SEED = flags.DEFINE_integer("seed", 0, "Of the damage.")
_HANG_SECONDS = 10
_ROWS = [["1", 'Say "no",\nplease; café', "favor"], ["2", "=1+1\t\\", "NA"], ["3", "", '["none"]']]
_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".csv.gz", ".parquet", ".xlsx")
_TYPED = {
    "r.txt": '"id" "text" "label"\n"1" 1 "say \\"no\\"" NA\n"2" 2 "yes" "favor"\n',
    "lines.txt": "one post\nanother, with a comma\n",
    "fenced.csv": 'Title\n```csv\nid; text; label\n1; "a; b"; x\n```\n',
    "survey.csv": 'ResponseId,text,label\nResponse ID,Why?,L\n"{""ImportId"":""a""}",,\nR_1,b,c\n',
    "nested.json": '[{"text": {"a": [1.0, {"b": null}]}, "label": []},\n {"text": ["x"]}]',
}
_REPLIES = (
    "Target: bike lanes, Stance: FAVOR",
    '<think>Target: x</think>```json\n{"target": "a, b", "stance": "against"}\n```',
    "<|channel|>analysis<|message|>No.<|end|><|start|>assistant<|channel|>final<|message|>**None**",
    "analysisIt is.assistantfinal1. Topic: 'U.S.' - (in favour), because",
)
_PIECES = [
    *(bytes([one]) for one in b"\"',;|\t\r\n\\[]{}:.<>`*-= 0\x00\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"```", b"\\ud83d", b"1e999", b"NaN", b"text", b"\xe2\x80\xa8"),
    *(b"Stance:", b"Target:", b"<think>", b"final", b"9" * 50),
]


def _damaged(content: bytes, generator: random.Random) -> bytes:
    for _ in range(generator.randint(1, 4)):
        start = generator.randint(0, len(content))
        end = start + generator.choice([0, 0, 1, 1, 3, 20, len(content)])
        piece = generator.choice([b"", content[start:end][:40], *generator.choices(_PIECES, k=4)])
        times = generator.choices([1, 2, 300, 20_000], [90, 6, 3, 1])[0]
        content = content[:start] + piece * times + content[end:]
    return content


def _read_table(path: Path) -> None:
    table = tables.Table(path, ["text"], tables.ReadOptions())
    for suffix in ".csv", ".jsonl":
        rows = ((row, ["ok"]) for row in table.rows())
        tables.write(path.with_name(f"out{suffix}"), table.source, {"new": str}, rows)
    list(table.posts("text"))
    list(map(spelling.label_reader(table, "label"), table.rows()))


def _read_reply(reply: str) -> None:
    replies.target_and_stance(reply, "Stance: a post")
    replies.label(reply, replies.STANCES)
    replies.free_text(reply)
    periods.without_time(reply)


def _give_up(*_: object) -> None:
    raise KeyboardInterrupt("hang")  # No library catches it.


def main(_: list[str]) -> None:
    log.setLevel("ERROR")
    signal.signal(signal.SIGALRM, _give_up)
    generator, counts = random.Random(_SEED.value), Counter[str]()
    folder, end = Path(tempfile.mkdtemp()), time.monotonic() + 60 * _MINUTES.value
    sound = {name: typed.encode() for name, typed in _TYPED.items()}
    sound |= {f"reply{i}": reply.encode() for i, reply in enumerate(_REPLIES)}
    for path in (folder / f"table{suffix}" for suffix in _SUFFIXES):
        tables.write_rows(path, ["id", "text", "label"], _ROWS)
        sound[path.name] = path.read_bytes()
    while time.monotonic() < end:
        name = generator.choice(list(sound))
        (folder / name).write_bytes(content := _damaged(sound[name], generator))
        counts["inputs"] += 1
        signal.alarm(_HANG_SECONDS)
        try:
            with contextlib.suppress(StanceError):
                if name.startswith("reply"):
                    _read_reply(content.decode(errors="replace"))
                else:
                    _read_table(folder / name)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and not error.args:
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__} at {place.filename}:{place.lineno}"
            counts[fault] += 1
            if counts[fault] == 1:
                kept = (folder / name).rename(folder / f"fault{len(counts)}_{name}")
                print(f"{fault}, on {kept}: {str(error)[:100]}", flush=True)
        finally:
            signal.alarm(0)
    print(f"Inputs: {counts.pop('inputs'):,}. Faults: {counts.total()}.")
    sys.exit(bool(counts))


if __name__ == "__main__":
    app.run(main)
