"""Writes blind, shuffled sheets on which people rate generated targets or explanations."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stance_jax import tables
from stance_jax.domain.records import label_key, stored_key
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError
from stance_jax.tables import Inert, Table, spelling

KEY_FILE = "key.json"
FORMAT_VERSION = 1
COLUMNS = ("item", "text", "reference", "candidate", "score")
_INSTRUCTIONS = """\
Each row shows a text, a reference that people wrote for it, and a candidate.
How closely does the candidate match the reference? Type one of these under `score`:

  1    It says the same thing, in any words.
  0.5  It is related: broader, narrower, or a side of the same matter.
  0    It is unrelated.

Work alone, and leave the `item` column as it is.
"""


@dataclass(frozen=True)
class Layout:
    text: str
    reference: str
    group: str  # May be empty.
    systems: Sequence[str]


def digest(answers: Iterable[str]) -> str:
    """Tells whether ratings are of these very answers."""
    return files.json_digest([stored_key(Inert.unguarded(answer)) for answer in answers])


def _items(rows: Sequence[Sequence[str]], layout: Layout) -> list[dict[str, Any]]:
    """Systems that give one row the same answer share an item, which is then rated once."""
    items: list[dict[str, Any]] = []
    groups = spelling.merged(Counter(row[2] for row in rows if layout.group), "group")
    for number, (text, reference, *cells) in enumerate(rows):
        group = groups[cells.pop(0)] if layout.group else ""
        answers: dict[str, dict[str, Any]] = {}
        for system, answer in zip(layout.systems, cells, strict=True):
            shown = [text, reference, Inert.unguarded(answer).strip()]
            item = {"row": number, "group": group, "shown": shown}
            answers.setdefault(label_key(answer), item | {"systems": []})["systems"].append(system)
        items += answers.values()
    return items


def write(
    table: Table, layout: Layout, folder: Path, size: int, raters: int, seed: int, suffix: str
) -> int:
    """Returns how many items each rater has. The key alone says which system wrote what."""
    files.require_unused(folder)  # It may hold ratings.
    if not layout.systems or not table.row_count:
        raise StanceError(f"{table.path} has nothing to rate. Name its answers with --columns.")
    generator = np.random.default_rng(seed)
    kept = set(generator.permutation(table.row_count)[: size or None].tolist())
    names = [layout.text, layout.reference, *filter(None, [layout.group]), *layout.systems]
    items = _items([row for i, row in enumerate(table.texts(*names)) if i in kept], layout)
    # With a letter in front, a spreadsheet leaves the number alone.
    numbers = generator.permutation(len(items))
    by_id = {f"i{number + 1}": item for number, item in zip(numbers, items, strict=True)}
    shown = [name for name, item in by_id.items() if item["shown"][-1]]

    with files.whole(folder.resolve()) as draft:
        for rater in range(1, raters + 1):
            # A text's candidates stay together, so that it is read once.
            place = generator.permutation(len(kept))
            mixed = [shown[i] for i in generator.permutation(len(shown))]
            order = sorted(
                mixed, key={name: place[by_id[name]["row"]] for name in shown}.__getitem__
            )
            rows = [[name, *tables.inert(by_id[name]["shown"]), None] for name in order]
            tables.write_rows(draft / f"rater_{rater}{suffix}", COLUMNS, rows)
        (draft / "instructions.txt").write_text(_INSTRUCTIONS, encoding="utf-8")
        key = {
            name: {
                "row": item["row"],
                "group": item["group"],
                "systems": item["systems"],
                "is_empty": not item["shown"][-1],
            }
            for name, item in by_id.items()
        }
        digests = {name: digest(cell for (cell,) in table.texts(name)) for name in layout.systems}
        content = {"raters": raters, "systems": digests, "items": key}
        files.write_json(draft / KEY_FILE, {"format_version": FORMAT_VERSION, **content})
    return len(shown)
