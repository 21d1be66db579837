import datetime
import decimal
import json
import tempfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stance_jax import StanceError, tables
from stance_jax.tables import NO_FLAGS, ReadOptions, Table, limits

FORMATS = [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"]
CLEAN = [["007", 'Say "no",\nplease; café'], ["1234567890123456789", "None"]]
EXCEL_CSV = 'id;Text\r\n007;"Say ""no"",\nplease; café"\r\n\r\n;\r\n1234567890123456789;None\r\n'


def opened(path, **options):
    return Table(path, ["text"], ReadOptions(**options))


def cells(path, **options):
    return [
        [tables.cell_text(cell) for cell in row.cells] for row in opened(path, **options).rows()
    ]


def saved(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return path


def convert(source, target):
    table = opened(source)
    tables.check_output(target, table, ["p"])
    tables.write(target, table.source, {"p": float}, ((row, [0.5]) for row in table.rows()))
    return target


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


TRICKY = ["=1+1", "<r>x</r>", "_x000D_", "NaN", "1e5", "\r", "\r\n", "\x00", " a ", '"', "\ufeff"]
CELL = st.one_of(st.sampled_from(TRICKY), st.text(st.characters(codec="utf-8"), max_size=12))


@pytest.mark.parametrize("suffix", [*FORMATS, ".tab", ".json", ".csv.gz", ".jsonl.zst"])
@given(rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5))
def test_any_text_survives_a_round_trip(suffix, rows):
    rows = [[str(i), *row] for i, row in enumerate(rows)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"table{suffix}")
        tables.write_rows(path, ["id", "text", "note"], rows)
        assert cells(path) == rows
        again = convert(path, Path(folder, f"again{suffix}"))
        assert cells(again) == [[*row, "0.5"] for row in rows]


@pytest.mark.parametrize("first", FORMATS)
@pytest.mark.parametrize("second", FORMATS)
def test_ids_and_words_for_nothing_stay_text_between_formats(tmp_path, first, second):
    rows = [*CLEAN, ["01/02/2024", "NA"], ["1.10", "null"], ["-0", "nan"]]
    tables.write_rows(tmp_path / f"a{first}", ["id", "text"], rows)
    converted = convert(tmp_path / f"a{first}", tmp_path / "new" / f"b{second}")
    assert cells(converted) == [[*row, "0.5"] for row in rows]


@pytest.mark.parametrize(
    "above", ["", "\ufeff", "sep=;\r\n", "Posts, wave 2;\r\n;\r\n", "Export of May\r\n"]
)
def test_csv_as_excel_saves_it_reads_like_a_clean_one(tmp_path, above):
    assert cells(saved(tmp_path / "a.csv", above + EXCEL_CSV)) == CLEAN


def test_a_cell_that_reads_like_the_header_is_not_taken_for_it(tmp_path):
    with pytest.raises(StanceError, match=r"no column 'text'\. Its columns are: 'body', 'kind'"):
        opened(saved(tmp_path / "a.csv", "body,kind\nhello,text\nbye,image\n"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_an_encoding_with_no_mark_must_be_named(tmp_path, encoding):
    path = saved(tmp_path / "a.csv", EXCEL_CSV, encoding)
    with pytest.raises(StanceError, match=r"line 3, is not valid utf-8.*--encoding"):
        opened(path)
    assert cells(path, encoding=encoding) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'id,text\n1,"a\nb"\n2,yes, and no\n', "line 4 has 3 cells, but the header has 2"),
        ("a.csv", 'id,text\n1,fine\n2,"open\n3,more\n', "line 3, has a quote that is not closed"),
        ("a.csv", "text,text\na,b\n", "2 columns named 'text'"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2, is not a JSON object"),
        ("a.jsonl", '{"body": "a"}\n', "Its columns are: 'body'"),
        ("a.xlsx", "id,text\n", "not a whole .xlsx workbook"),
        ("a.parquet", "id,text\n", "not a whole Parquet file"),
        ("a.docx", "", "must end in one of"),
    ],
)
def test_a_broken_table_gets_a_message(tmp_path, name, content, message):
    with pytest.raises(StanceError, match=message):
        opened(saved(tmp_path / name, content))


def test_quotes_can_be_plain_text(tmp_path):
    path = saved(tmp_path / "a.tsv", 'id\ttext\n1\t"No" he said\n')
    with pytest.raises(StanceError, match="--noquoting"):
        opened(path)
    assert cells(path, quoting=False) == [["1", '"No" he said']]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_cell_past_the_limit_is_refused(tmp_path, name):
    tables.write_rows(tmp_path / name, ["text"], [["x" * (limits.CELL_CHARACTERS + 1)]])
    with pytest.raises(StanceError, match="over 16,777,216 characters"):
        opened(tmp_path / name)


def test_a_workbook_that_would_cut_a_cell_is_refused(tmp_path):
    tables.write_rows(tmp_path / "a.csv", ["text"], [["x" * 40_000]])
    with pytest.raises(StanceError, match="holds 32,767 characters in a cell"):
        convert(tmp_path / "a.csv", tmp_path / "b.xlsx")


def test_json_lines_come_back_as_they_were_typed(tmp_path):
    line = '{"id":1234567890123456789, "n":1.10,"text":"half \\ud83d","user":{"x":[1.0]}'
    source = saved(tmp_path / "a.jsonl", line + '}\n{"text": "b"}\n')
    assert convert(source, tmp_path / "b.jsonl").read_text().splitlines()[0] == line + ', "p": 0.5}'
    for suffix in ".csv", ".xlsx", ".parquet":
        first = cells(convert(source, tmp_path / f"c{suffix}"))[0]
        assert [first[0], *first[2:4]] == ["1234567890123456789", "half \ufffd", '{"x": [1.0]}']
    assert cells(tmp_path / "c.csv")[0][1] == "1.10"


def test_parquet_keeps_its_types(tmp_path):
    source = pa.table(
        {
            "text": pa.array(["a", None]).dictionary_encode(),
            "id": pa.array([2**64 - 1, None], pa.uint64()),
            "time": pa.array([1_700_000_000_123_456_789, 0], pa.timestamp("ns")),
            "price": [decimal.Decimal("1.10"), None],
        }
    )
    pq.write_table(source, tmp_path / "a.parquet")
    written = pq.read_table(convert(tmp_path / "a.parquet", tmp_path / "b.parquet"))
    assert written.drop_columns("p").equals(source)
    record = json.loads(
        convert(tmp_path / "a.parquet", tmp_path / "b.jsonl").read_text().split("\n")[0]
    )
    assert record == {
        "text": "a",
        "id": 2**64 - 1,
        "time": "2023-11-14 22:13:20.123456789",
        "price": "1.10",
        "p": 0.5,
    }


def test_a_workbook_keeps_dates_and_numbers_and_gains_no_formula(tmp_path):
    day = datetime.datetime(2024, 2, 1, 9, 30)
    rows = [["Survey"], [], ["when", "Text", "n"], [day, "=SUM(A1) is my view", 3, "stray"]]
    source = workbook(tmp_path / "a.xlsx", posts=rows)
    sheet = openpyxl.load_workbook(convert(source, tmp_path / "b.xlsx")).active
    assert [cell.value for cell in sheet[2]] == [day, "=SUM(A1) is my view", 3, "stray", 0.5]
    assert sheet["B2"].data_type == "s"


def test_two_fitting_sheets_need_a_choice(tmp_path):
    source = workbook(tmp_path / "a.xlsx", one=[["text"], ["a"]], two=[["text"], ["b"]])
    with pytest.raises(StanceError, match=r"one, two\. Pick one with --sheet"):
        opened(source)
    assert cells(source, sheet="two") == [["b"]]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failed_write_leaves_the_old_file(tmp_path, suffix):
    table = opened(saved(tmp_path / "a.csv", "text\na\nb\n"))
    target = saved(tmp_path / f"b{suffix}", "old")

    def failing():
        yield next(table.rows()), []
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tables.write(target, table.source, {}, failing())
    assert target.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("content", ["id,post\n1,a\n", "text\ncaf\xe9\n", 'text\n"open\n'])
def test_a_message_names_only_flags_that_the_table_has(tmp_path, content):
    path = saved(tmp_path / "t.csv", content, "cp1252")
    with pytest.raises(StanceError, match="--"):
        opened(path)
    with pytest.raises(StanceError) as refusal:
        Table(path, ["text"], NO_FLAGS)
    assert "--" not in str(refusal.value)


def test_a_markdown_fence_around_the_table_is_no_row(tmp_path):
    fenced = saved(tmp_path / "a.csv", "```csv\nid,text\n1,yes\n```\n")
    assert cells(fenced) == [["1", "yes"]]
    assert cells(saved(tmp_path / "b.csv", "text\nyes\n```\n")) == [["yes"], ["```"]]
