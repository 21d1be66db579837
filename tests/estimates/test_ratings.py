import json

import pytest

from stance_jax.annotation import ratings
from tests.helpers import assert_refused, read_csv, write_csv

VOTES = {"right": ["1", "1.0", "0"], "split": ["0", "0,5", "1"], "wrong": ["0", " 0", "0"]}


@pytest.fixture
def folder(cli, tmp_path):
    rows = [
        {"text": f"post {i}", "reference": "gold", "group": "ab"[i % 2], "good_one": "right"}
        | {"bad_one": ["Right", "split", "wrong", ""][i % 4]}
        for i in range(8)
    ]
    table = write_csv(tmp_path / "generated.csv", rows)
    assert cli("sheets", input=table, output=tmp_path / "sheets", format="csv").status == 0
    return tmp_path / "sheets"


def fill(folder, change=lambda rows: rows):
    for rater in range(3):
        path = folder / f"rater_{rater + 1}.csv"
        rows = [row | {"score": VOTES[row["candidate"]][rater]} for row in read_csv(path)]
        write_csv(path, change(rows) if rater == 0 else rows)


def test_sheets_are_blind_and_each_has_its_own_order(folder):
    sheets = [read_csv(path) for path in folder.glob("rater_*")]
    assert len({tuple(row["item"] for row in sheet) for sheet in sheets}) == 3
    assert {len(sheet) for sheet in sheets} == {12}
    assert "_one" not in str(sheets)


def test_majorities_distribution_and_agreement(cli, folder):
    fill(folder, lambda rows: rows[::-1])
    result = json.loads(cli("ratings", input=folder, plot=folder / "scores.png").out)
    assert result["groups"]["all"]["good_one"]["mean"] == 1
    bad = result["groups"]["all"]["bad_one"]
    assert bad == {"mean": 0.375, "rows": 8, "distribution": {"0": 0.5, "0.5": 0.25, "1": 0.25}}
    assert result["groups"]["b"]["bad_one"]["mean"] == 0.25
    # Of 36 pairs of votes 14 agree, and the votes are 16 zeros, 2 halves and 18 ones.
    chance = (16**2 + 2**2 + 18**2) / 36**2
    assert result["agreement"]["fleiss_kappa"] == pytest.approx((14 / 36 - chance) / (1 - chance))
    assert (folder / "scores.png").stat().st_size > 5000


def test_a_blank_is_counted_and_a_bad_score_is_refused(cli, folder):
    assert_refused(cli("ratings", input=folder), "Fill the sheets in")
    fill(folder, lambda rows: [rows[0] | {"score": ""}, *rows[1:]])
    assert ratings.read(folder)["rows_left_out"] == 1
    assert {one["rows"] for one in ratings.read(folder)["groups"]["all"].values()} == {7}
    fill(folder, lambda rows: [rows[0] | {"score": "2"}, *rows[1:]])
    assert_refused(cli("ratings", input=folder), "rater_1.csv, row 2", "'2'")


def test_sheets_are_never_overwritten(cli, folder):
    assert_refused(cli("sheets", input=folder.parent / "generated.csv", output=folder), "exists")
