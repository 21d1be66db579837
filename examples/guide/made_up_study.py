"""Made-up posts for the spreadsheet guide, and a stand-in for the people who would label them.

python examples/guide/made_up_study.py posts runs/guide/posts.csv
python examples/guide/made_up_study.py code runs/guide/drawn_sheets
"""

import datetime
import random
import sys
from pathlib import Path

import openpyxl
import pandas as pd

OPENINGS = {
    "favor": ["I love the new bike lanes", "At last, safe cycling", "Who could miss the cars"],
    "against": ["Rip out the bike lanes", "Oh great, even less parking", "Bike lanes kill shops"],
    "none": ["The council meets about bike lanes", "It rained all day", "Is there a bike lane"],
}
PLACES = [
    "in town",
    "by the school",
    "near the park",
    "on my street",
    "by the river",
    "up the hill",
]


def write_posts(path: Path, generator: random.Random) -> None:
    rows = []
    for number in range(600):
        region, age = generator.choice(["north", "north", "south"]), generator.randint(18, 80)
        favor = 0.7 - age / 200 + 0.2 * (region == "south")
        (label,) = generator.choices(list(OPENINGS), [favor, 0.7 * (1 - favor), 0.3 * (1 - favor)])
        text = f"{generator.choice(OPENINGS[label])} {generator.choice(PLACES)}"
        day = datetime.date(2024, 1, 1) + datetime.timedelta(generator.randrange(60))
        rows.append({"text": f"{text} #{number}", "region": region, "age": age, "day": day})
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(path, index=False)


def fill_in_sheets(folder: Path, generator: random.Random) -> None:
    """Only where a label is missing. One in twenty is a slip."""
    for path in sorted(folder.glob("*.xlsx")):
        book = openpyxl.load_workbook(path)
        header, *rows = book["posts"].rows
        for row in ({name.value: cell for name, cell in zip(header, r, strict=True)} for r in rows):
            meant = next(k for k, own in OPENINGS.items() if row["text"].value.startswith((*own,)))
            given = meant if generator.random() > 0.05 else generator.choice(list(OPENINGS))
            row["label"].value = row["label"].value or given
        book.save(path)


if __name__ == "__main__":
    step, name = sys.argv[1:]
    {"posts": write_posts, "code": fill_in_sheets}[step](Path(name), random.Random(0))
