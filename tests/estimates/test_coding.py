"""`sample` and `agree`."""

import json

import krippendorff
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

import stance_jax
from stance_jax import StanceError
from tests.estimates.population import LABELS, posts
from tests.helpers import assert_refused, contents

POSTS = posts(600)
TRUTH = dict(zip(POSTS["text"], POSTS["truth"], strict=True))


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """Two coders have filled in their sheets. Ben differs on three rows that both have."""
    monkeypatch.chdir(tmp_path)
    POSTS.assign(label=None).to_csv("posts.csv", index=False)
    stance_jax.sample(
        "posts.csv", "drawn.csv", size=80, coders="ana,ben", overlap=20, target="trams"
    )
    ana, ben = (pd.read_excel(f"drawn_sheets/{name}.xlsx") for name in ("ana", "ben"))
    for sheet in ana, ben:
        sheet["label"] = sheet["text"].map(TRUTH)
    differs = ben.index[ben["item"].isin(ana["item"])][:3]
    ben.loc[differs, "label"] = [LABELS[LABELS.index(one) - 1] for one in ben["label"][differs]]
    ana.to_excel("drawn_sheets/ana.xlsx", index=False)
    ben.to_excel("drawn_sheets/ben.xlsx", index=False)
    return ana, ben


def agree(**flags):
    return stance_jax.agree("drawn.csv", "gold.csv", **{"sheets": "drawn_sheets"} | flags)


def test_a_margin_gives_the_textbook_size(cli, tmp_path):
    posts(5000).to_csv(tmp_path / "a.csv")
    assert json.loads(cli("sample", input=tmp_path / "a.csv", margin=0.05).out)["size"] == 385
    by_region = stance_jax.sample(tmp_path / "a.csv", margin=0.1, by="region")
    assert [group["size"] for group in by_region["groups"].values()] == [97, 97]
    assert list(tmp_path.iterdir()) == [tmp_path / "a.csv"]


@pytest.mark.parametrize("design", [{}, {"by": "region"}, {"unsure": True, "by": "region"}])
def test_the_recorded_probability_is_the_rate_of_being_drawn(design):
    table = stance_jax.sample(POSTS, size=120, **design)
    is_drawn = table["gold_item"].notna()
    rates = is_drawn.groupby(table["gold_probability"]).mean()
    np.testing.assert_allclose(rates, rates.index)
    assert is_drawn.sum() == 120
    assert table.equals(stance_jax.sample(POSTS, size=120, **design))
    assert not is_drawn.equals(
        stance_jax.sample(POSTS, size=120, seed=1, **design)["gold_item"].notna()
    )
    if design:
        assert table[is_drawn]["region"].value_counts().tolist() == [60, 60]
    if "unsure" in design:
        north = table[table["region"] == "north"]
        assert north["gold_probability"].corr(north.filter(like="p_").max(axis=1)) < -0.5


def test_sheets_are_blind_and_inert_and_have_a_drop_down_and_the_codebook(tmp_path):
    (tmp_path / "book.txt").write_text("Irony counts.")
    table = POSTS.assign(text="=" + POSTS["text"], target="trams")
    for kind in "xlsx", "csv":
        flags = {"sheets": tmp_path / kind, "format": kind, "codebook": tmp_path / "book.txt"}
        stance_jax.sample(table, size=40, coders=3, overlap=0.25, **flags)
    book = openpyxl.load_workbook(tmp_path / "xlsx/coder_1.xlsx")
    assert [cell.value for cell in book["posts"][1]] == ["item", "text", "target", "label", "note"]
    assert book["posts"]["B2"].data_type == "s"
    (choices,) = book["posts"].data_validations.dataValidation
    assert (str(choices.sqref), choices.formula1) == ("D2:D21", "codebook!$A$2:$A$4")
    lines = [cell.value for cell in book["codebook"]["A"]]
    assert (lines[1:4], lines[-1]) == (LABELS, "Irony counts.")
    sheets = [pd.read_csv(tmp_path / f"csv/coder_{n}.csv") for n in (1, 2, 3)]
    assert pd.concat(sheets)["item"].value_counts().value_counts().to_dict() == {1: 30, 3: 10}
    assert sheets[0]["text"].str.startswith("'=post").all()


def test_disputes_stay_open_until_they_are_settled(drawn, tmp_path):
    first = agree()
    assert [first[key] for key in ("rows_compared", "disputes", "open_disputes")] == [20, 3, 3]
    disputes = pd.read_excel("drawn_sheets/disputes.xlsx")
    assert (disputes["label_by_ana"] != disputes["label_by_ben"]).tolist() == [True] * 3
    disputes.assign(label=disputes["label_by_ana"]).to_excel("drawn_sheets/disputes.xlsx")
    before = contents(tmp_path / "drawn_sheets")
    assert agree() == first | {"open_disputes": 0, "rows_labelled": 80}
    assert contents(tmp_path / "drawn_sheets") == before
    gold = pd.read_csv("gold.csv")
    assert gold["label"].equals(gold["truth"].where(gold["gold_item"].notna()))
    assert stance_jax.shares("gold.csv")["all"]["favor"]["gold_rows"] == 80
    coded = gold.dropna(subset="label_by_ana")
    kappa = cohen_kappa_score(coded["label_by_ana"], coded["prediction"])
    assert first["model"]["pairs"]["ana / model"]["kappa"] == pytest.approx(kappa)


def test_sheets_may_be_sorted_saved_again_or_exported_from_a_tool(drawn, tmp_path):
    expected, (ana, ben) = agree(), drawn
    (tmp_path / "drawn_sheets/ana.xlsx").unlink()
    again = ana.sort_values("text").assign(label=lambda t: t["label"].str.upper() + " ")
    again.to_csv("drawn_sheets/ana.csv", sep=";", encoding="utf-8-sig")
    assert agree() == expected

    doccano = ben.assign(label=[[one] for one in ben["label"]]).drop(columns="item")
    doccano.to_json("ben.jsonl", orient="records", lines=True)
    assert agree(sheets="drawn_sheets/ana.csv,ben.jsonl")["alpha"] == expected["alpha"]

    both = pd.concat([ana.assign(annotator=1), ben.assign(annotator=2)])
    tasks = [
        {
            "data": {"item": item, "text": rows["text"].iloc[0]},
            "annotations": [
                {"completed_by": who, "result": [{"value": {"choices": [label]}}]}
                for who, label in zip(rows["annotator"], rows["label"], strict=True)
            ]
            + [{"completed_by": 3, "was_cancelled": True, "result": []}],
        }
        for item, rows in both.groupby("item")
    ]
    (tmp_path / "studio.json").write_text(json.dumps(tasks))
    both.rename(columns={"label": "sentiment"}).to_csv("studio.csv")
    for name in "studio.json", "studio.csv":
        found = agree(sheets=name)
        assert found["coders"] == {"annotator_1": 50, "annotator_2": 50}
        assert found["alpha"] == pytest.approx(expected["alpha"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"item": lambda t: t["item"].str.replace("s", "s0")}, "from another sample"),
        ({"text": lambda t: sorted(t["text"])}, "sorted without the others"),
        ({"label": "favour"}, "row 2, has the label 'favour'"),
        ({"label": '["favor", "none"]'}, "several labels"),
    ],
)
def test_a_spoilt_sheet_gives_no_number(drawn, cli, tmp_path, change, words):
    drawn[0].assign(**change).to_excel("drawn_sheets/ana.xlsx", index=False)
    assert_refused(cli("agree", input="drawn.csv", sheets="drawn_sheets", output="gold.csv"), words)
    assert not (tmp_path / "gold.csv").exists()


def test_a_second_draw_overwrites_no_sheet(drawn):
    with pytest.raises(StanceError, match="exists already"):
        stance_jax.sample("posts.csv", "other.csv", size=50, sheets="drawn_sheets")
    with pytest.raises(StanceError, match="holds a sample already"):
        stance_jax.sample("drawn.csv", "other.csv", size=50)


@pytest.mark.parametrize("output", ["ana.xlsx", "disputes.xlsx"])
@pytest.mark.parametrize("sheets", ["drawn_sheets", "drawn_sheets/ben.xlsx"])
def test_agree_writes_over_no_sheet(drawn, tmp_path, sheets, output):
    agree()
    before = contents(tmp_path)
    with pytest.raises(StanceError, match="sheet"):
        stance_jax.agree("drawn.csv", f"drawn_sheets/{output}", sheets=sheets)
    assert contents(tmp_path) == before


def test_gold_labels_may_be_written_again_among_the_sheets(drawn):
    first, again = (
        stance_jax.agree("drawn.csv", "drawn_sheets/gold.csv", sheets="drawn_sheets") for _ in "12"
    )
    assert first == again


def test_no_command_writes_over_a_sample_or_a_moved_sheet(drawn, nli, tmp_path):
    drawn[0].to_csv("returned.csv", index=False)
    before = contents(tmp_path)
    with pytest.raises(StanceError, match="holds a sample, which"):
        stance_jax.sample("posts.csv", "drawn.csv", size=50, sheets="new_sheets", target="trams")
    for output, words in ("drawn.csv", "holds a sample"), ("returned.csv", "is a sheet"):
        with pytest.raises(StanceError, match=words):
            stance_jax.predict("posts.csv", output, model=nli, target="trams")
    assert contents(tmp_path) == before


def test_one_samples_table_is_not_replaced_by_anothers(drawn):
    stance_jax.sample("posts.csv", "second.csv", size=50, seed=1, target="trams")
    with pytest.raises(StanceError, match="holds a sample"):
        stance_jax.agree("drawn.csv", "second.csv", sheets="drawn_sheets")


def test_a_users_own_sample_json_protects_nothing(nli, tmp_path):
    POSTS[:3].to_json(tmp_path / "sample.json", orient="records")
    for target in "trams", "tolls":
        stance_jax.predict(tmp_path / "sample.json", tmp_path / "a.csv", model=nli, targets=target)
    assert {*pd.read_csv(tmp_path / "a.csv")["target"]} == {"tolls"}


def test_sheets_named_as_files_are_settled_by_the_disputes_beside_them(drawn):
    agree()
    disputes = pd.read_excel("drawn_sheets/disputes.xlsx")
    disputes.assign(label=disputes["label_by_ana"]).to_excel("drawn_sheets/disputes.xlsx")
    found = agree(sheets="drawn_sheets/ana.xlsx,drawn_sheets/ben.xlsx")
    assert (found["disputes"], found["open_disputes"]) == (3, 0)


def test_alpha_is_that_of_the_krippendorff_package():
    generator = np.random.default_rng(0)
    votes = np.where(
        generator.random((3, 200)) < 0.7, np.arange(200) % 3, generator.integers(3, size=(3, 200))
    )
    votes = np.where(generator.random(votes.shape) < 0.3, np.nan, votes)
    found = stance_jax.agree(
        pl.DataFrame(dict(zip("abc", votes, strict=True))), coder_columns="a,b,c"
    )
    expected = krippendorff.alpha(votes, level_of_measurement="nominal")
    assert found["alpha"] == pytest.approx(expected)
    assert expected - 0.15 < found["alpha_interval"][0] < expected < found["alpha_interval"][1]
    assert found["table"].columns[3:5] == ["label", "label_by_a"]


def test_alpha_of_two_real_coders(more_manual_dir):
    path = more_manual_dir / "tables/covid_threat/all.csv"
    votes = (pd.read_csv(path)[["coder1", "coder2"]].T == "compliant").to_numpy(float)
    found = stance_jax.agree(path, coder_columns="coder1,coder2")
    print(found)
    assert found["alpha"] == pytest.approx(
        krippendorff.alpha(votes, level_of_measurement="nominal")
    )


def test_a_renamed_sheet_of_disputes_is_no_coder(drawn, tmp_path):
    first, folder = agree(), tmp_path / "drawn_sheets"
    copy = (folder / "disputes.xlsx").rename(folder / "Copy of Disputes.xlsx")
    assert agree() == first
    copy.rename(folder / "final.xlsx")
    with pytest.raises(StanceError, match="no coder's own sheet"):
        agree()


@pytest.mark.parametrize("column", ["sentiment", "choice"])
def test_an_export_with_our_empty_label_column_is_read(drawn, column):
    drawn[0].assign(**{column: drawn[0]["label"]}, label=None).to_csv("export.csv", index=False)
    assert agree(sheets="export.csv")["rows_labelled"] == len(drawn[0])
