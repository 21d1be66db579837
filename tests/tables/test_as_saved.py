"""Tables as other programs write them, and files that must be refused."""

import bz2
import gzip
import json
import lzma
import tempfile
import unicodedata
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

import stance_jax
from stance_jax import StanceError
from stance_jax.tables import ReadOptions, Table, limits
from tests.helpers import assert_refused, read_csv, write_csv
from tests.tables.test_tables import cells, opened, saved


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("posts")
    for i, row in enumerate([frame.columns, *frame.to_numpy()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(path)


def write_as_r(separator):
    def write(frame, path):
        rows = [frame.columns, *([str(i + 1), *row] for i, row in enumerate(frame.to_numpy()))]
        quoted = (['"' + cell.replace('"', '\\"') + '"' for cell in row] for row in rows)
        path.write_text("".join(separator.join(row) + "\n" for row in quoted), encoding="utf-8")

    return write


def write_parts(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for i in range(len(frame)):
        frame[i : i + 1].to_parquet(path / f"part-{5 * i}.parquet", index=False)


WRITERS = {
    "utf16.csv": lambda frame, path: frame.to_csv(path, index=False, encoding="utf-16"),
    "a.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "a.tsv.xz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "a.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "a.xlsm": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "a.ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "a.xls": write_xls,
    "a.dta": pyreadstat.write_dta,
    "a.sav": pyreadstat.write_sav,
    "r.txt": write_as_r(" "),
    "r.tsv": write_as_r("\t"),
    "parts.parquet": write_parts,
    "binary.parquet": lambda frame, path: frame.map(str.encode).to_parquet(path, index=False),
}
WORDS = st.sampled_from(
    ["NA", "007", '"so"', "a,b", "x;y", "café", "電車", "😀", "1e5", "it's", "|"]
)
TEXT = st.lists(WORDS, min_size=1, max_size=4).map(" ".join)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12)
@given(rows=st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4))
def test_what_another_program_wrote_reads_back(name, rows):
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[name](pd.DataFrame(rows, columns=["text", "note"]), path := Path(folder, name))
        assert list(map(tuple, opened(path).texts("text", "note"))) == rows


def test_value_labels_are_kept(tmp_path):
    frame, names = pd.DataFrame({"text": ["a", "b", "c"], "side": [1, 2, None]}), {1: "for"}
    for suffix in "dta", "sav":
        write = getattr(pyreadstat, f"write_{suffix}")
        write(frame, tmp_path / f"a.{suffix}", variable_value_labels={"side": names})
        assert cells(tmp_path / f"a.{suffix}") == [["a", "for"], ["b", "2"], ["c", ""]]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", 'Yes, do\n\n"No" I say\n', [["Yes, do"], ['"No" I say']]),
        ("a.csv", 'id,text,n\n1, "yes, do",\n2, no,3\n', [["1", "yes, do", ""], ["2", " no", "3"]]),
        ("a.csv", "id,text\n1,yes\n```\n", [["1", "yes"]]),
        ("a.csv", "id,text\n1,a\nid,text\n2,b\n", [["1", "a"], ["2", "b"]]),
        (
            "a.csv",
            'id,text\nID,Why?\n"{""ImportId"":""a""}","{""ImportId"":""b""}"\n1,a\n',
            [["1", "a"]],
        ),
        ("a.jsonl", '```json\n{"text": "a"}\n```\n', [["a"]]),
    ],
)
def test_text_files_as_people_have_them(tmp_path, name, content, expected):
    assert cells(saved(tmp_path / name, content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "id,text,n\n1,a,1\n2,one\rtwo,2\n", "line 3, has a carriage return"),
        (
            "a.tsv",
            'id\ttext\n1\t"open\n2\tfine\n3\tsix"\n',
            "line 2, has a quote that runs to line 4",
        ),
        ("a.csv", "id,text\n1,a\n```\n2,b\n", "after the closing fence"),
        ("a.json", '[{"text": "a"}, {"text": "b"}', "not a JSON object"),
        ("a.csv.gz", "text\n", "not a whole archive"),
        ("a.sav", "text\n", "not a whole SPSS file"),
        ("a.ods", "text\n", "not a whole .ods workbook"),
        ("wide.csv", "text" + ",a" * limits.COLUMNS, "over 16,384 columns"),
        ("deep.jsonl", '{"text": ' + "[" * 200 + "]" * 200 + "}", "over 100 levels"),
        ("deeper.json", '[{"text": ' + "[" * 10**5, "over 100 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_a_row_in_doubt_or_past_a_limit_is_refused(tmp_path, name, content, words):
    with pytest.raises(StanceError, match=words):
        opened(saved(tmp_path / name, content))


def test_a_short_row_is_named(tmp_path, capsys):
    opened(saved(tmp_path / "a.csv", "id,place,text\n1,here,a\n2,b\n"))
    assert "line 3 has 2 cells, and the header 3" in capsys.readouterr().err


def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    content = b"text\n" + b"a\n" * 2**20
    for suffix, library in ("gz", gzip), ("bz2", bz2), ("xz", lzma):
        (tmp_path / f"a.csv.{suffix}").write_bytes(library.compress(content))
    for name in "a.zip", "a.xlsx", "a.ods":
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", content)
    pq.write_table(
        pa.table({"text": [content]}),
        tmp_path / "a.parquet",
        compression="zstd",
        write_statistics=False,
    )
    for path in tmp_path.iterdir():
        with pytest.raises(StanceError, match="unpacks to over"):
            opened(path)


def test_nested_json_is_reached_by_a_dotted_name_and_never_taken_for_a_post(tmp_path):
    path = saved(tmp_path / "a.jsonl", '{"data": {"text": "a"}}\n{"data": null}\n')
    table = Table(path, ["data.text"], ReadOptions())
    assert list(table.posts("data.text")) == [["a"], [""]]
    with pytest.raises(StanceError, match=r"an object in 'data'.*'data\.text'"):
        table.posts("data")


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    frame = pd.DataFrame({"target": ["trams", "trams", "tolls"], "id": [1, 2, 3], "text": [*"abc"]})
    for name in "a.xlsx", "a.ods":
        frame.set_index(["target", "id"]).to_excel(str(tmp_path / name))
        assert cells(tmp_path / name) == frame.astype(str).to_numpy().tolist()
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["A3"].value is None


def scored(path, gold, predicted, **flags):
    rows = [{"label": one, "prediction": other} for one, other in zip(gold, predicted, strict=True)]
    path.write_text("\n".join(map(json.dumps, rows)))
    return stance_jax.score(path, **flags)


@pytest.mark.parametrize("mark", ["NA", "NaN", "<NA>", "#N/A", ".", ".a", "NULL", "\\N", [], None])
def test_a_mark_for_a_missing_label_is_no_label(tmp_path, mark):
    score = scored(tmp_path / "a.jsonl", [["yes"], "None", mark], ["yes", "none", "yes"])
    assert (score["rows"], score["accuracy"], len(score["labels"])) == (2, 100, 2)


def test_such_a_mark_is_a_label_once_it_is_named_or_predicted(tmp_path):
    path = tmp_path / "a.jsonl"
    assert scored(path, ["yes", "NA"], ["yes", "yes"], label_map="NA=neutral")["rows"] == 2
    assert scored(path, ["yes", "NA"], ["yes", "NA"])["rows"] == 2


def test_spellings_of_a_label_or_group_are_one(tmp_path):
    forms = ["Opposé", unicodedata.normalize("NFD", "opposé"), "OPPOSÉ\u00a0", "\u200bOpposé"]
    rows = [{"label": one, "prediction": "Opposé", "region": one} for one in [*forms, "Opposé"]]
    score = stance_jax.score(write_csv(tmp_path / "a.csv", rows), by="region")
    assert (list(score["labels"]), list(score["groups"])) == (["Opposé"], ["Opposé"])


def test_fit_skips_missing_labels_too(nli, tmp_path):
    labels = ["for", "against", "NA"] * 6
    rows = [{"text": f"post {i}", "target": "a", "label": one} for i, one in enumerate(labels)]
    path = write_csv(tmp_path / "mine.csv", rows)
    summary = stance_jax.fit(path, tmp_path / "run", model=nli, fine_tune="never")
    assert list(summary["candidates"]["majority"]["labels"]) == ["against", "for"]


def test_a_column_named_like_ours_is_kept(cli, nli, tmp_path):
    path = write_csv(tmp_path / "a.csv", [{"text": "Yes", "Status": "IP Address"}])
    flags = {"input": path, "output": tmp_path / "b.csv", "model": nli}
    result = cli("predict", "--target=tolls", **flags, target="trams")
    (row,) = read_csv(tmp_path / "b.csv")
    assert (row["Status"], row["stance_status"]) == ("IP Address", "ok")
    for words in "stance_status", "--target is given 2 times", "--targets":
        assert words in result.err
    assert_refused(cli("predict", **flags | {"output": path}, target="trams"), "is the input")


def test_a_whole_data_frame_is_no_list_of_texts(nli):
    with pytest.raises(StanceError, match="one column"):
        stance_jax.load(nli).predict(pd.DataFrame({"text": ["a", "b"]}), "trams")


def test_a_plot_never_draws_boxes_in_silence(tmp_path, capsys):
    private = "\U0010fff0"  # No font has it.
    frame = pd.DataFrame({"label": ["a"], "prediction": "a", "region": private})
    stance_jax.shares(frame, by="region", plot=tmp_path / "a.png")
    assert "No installed font has" in capsys.readouterr().err
    stance_jax.shares(frame, by="region", plot=tmp_path / "a.svg")
    assert f">{private}</text>" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_files_joined_end_to_end(tmp_path):
    assert cells(saved(tmp_path / "a.csv", "id,text\n1,a\nID,Text\n2,b\n")) == [[*"1a"], [*"2b"]]
    with pytest.raises(StanceError, match="line 3, has a second header"):
        cells(saved(tmp_path / "b.csv", "id,text\n1,a\ntext,id\nb,2\n"))


def test_a_markdown_rule_is_no_row(tmp_path):
    path = saved(tmp_path / "a.txt", "|id|text|\n|---:|---|\n|1|a|\n")
    assert list(opened(path).texts("text")) == [["a"]]


def test_what_is_not_read_is_named(tmp_path, caplog):
    opened(saved(tmp_path / "a.jsonl", '{"text": "a"}\n{"Text": "b"}\n'))
    assert "'Text', which is not" in caplog.text
    (folder := tmp_path / "parts").mkdir()
    for name in "0.parquet", "1.parq", "2.bin":
        pq.write_table(pa.table({"text": ["a"]}), folder / name)
    assert opened(folder).row_count == 2
    assert "2.bin" in caplog.text


def test_a_parquet_text_repeated_to_gigabytes_is_refused(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 4000, ["a" * 2**20])
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(StanceError, match="unpacks to over"):
        opened(tmp_path / "a.parquet")


def test_overlapping_spans_overwrite_no_cell(tmp_path):
    frame = pd.DataFrame({"label": [*"aabbcc"], "id": range(6), "text": [*"uvwxyz"]})
    frame.set_index(["label", "id"]).to_excel(str(tmp_path / "a.ods"))
    assert cells(tmp_path / "a.ods") == frame.astype(str).to_numpy().tolist()
