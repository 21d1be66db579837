import signal
import sqlite3

import numpy as np
import pytest

import stance_jax
from stance_jax.inference import table_job
from stance_jax.inference.loading import Model
from tests import tiny
from tests.helpers import as_matrix, assert_refused, contents, python, read_csv, write_csv

LABELS = ["favor", "against", "none"]
KILLED_AT_THIRD_WINDOW = """
import os, signal
from stance_jax.cli import main
from stance_jax import cache
from stance_jax.inference import table_job

table_job._MOST_ROWS = table_job._FEWEST_ROWS = 16
add, calls = cache.Rows.add, []
def add_or_die(self, results):
    calls.append(1)
    if len(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    add(self, results)
cache.Rows.add = add_or_die
main.main()
"""


@pytest.fixture
def computed(monkeypatch):
    """The rows that reach the model, in windows of 16."""
    rows, score = [], Model.score
    monkeypatch.setattr(table_job, "_MOST_ROWS", 16)
    monkeypatch.setattr(table_job, "_FEWEST_ROWS", 16)
    monkeypatch.setattr(
        Model, "score", lambda s, r, new, *a: rows.extend(new) or score(s, r, new, *a)
    )
    return rows


@pytest.fixture
def interrupted(nli, posts, tmp_path, cli, computed, monkeypatch):
    """The flags of a job that was stopped after 32 rows."""
    flags, score = {"model": nli, "input": posts, "output": tmp_path / "out.csv"}, Model.score

    def stop_early(*arguments):
        if len(computed) == 32:
            raise KeyboardInterrupt
        return score(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Model, "score", stop_early)
        assert cli("predict", **flags).status == 130
    computed.clear()
    return flags


def test_every_row_comes_back_in_order_with_the_python_calls_result(nli, posts, tmp_path, cli):
    result = cli("predict", model=nli, input=posts, output=tmp_path / "a/b/out.csv")
    assert (result.status, result.out) == (0, "")
    source, rows = read_csv(posts), read_csv(tmp_path / "a/b/out.csv")
    assert list(rows[0]) == [*source[0], "prediction", "p_favor", "p_against", "p_none", "status"]
    assert [{name: row[name] for name in source[0]} for row in rows] == source
    expected = stance_jax.load(nli).predict(
        [r["text"] for r in source], [r["target"] for r in source]
    )
    assert [row["prediction"] for row in rows] == [one.label for one in expected]
    written = [[float(row[f"p_{label}"]) for label in LABELS] for row in rows]
    np.testing.assert_allclose(written, as_matrix(expected, LABELS), atol=1e-6)
    assert [path.name for path in (tmp_path / "a/b").iterdir()] == ["out.csv"]


def test_awkward_rows_survive_and_are_counted(nli, tmp_path, cli):
    texts = ["", "NA", "word " * 250_000, "</s> <mask>", "fine"]
    rows = [{"Text": t, "topic": "" if t == "fine" else "trams"} for t in texts]
    source = write_csv(tmp_path / "in.csv", rows)
    result = cli(
        "predict", model=nli, input=source, output=tmp_path / "out.csv", target_column="topic"
    )
    written = read_csv(tmp_path / "out.csv")
    assert [row["Text"] for row in written] == texts
    assert [row["status"] for row in written] == ["empty text", "ok", "ok", "ok", "empty target"]
    assert (written[0]["prediction"], written[0]["p_favor"]) == ("", "")
    assert "without a prediction: 2 (1 empty text, 1 empty target)" in result.err
    assert "Rows cut to 128 tokens: 1." in result.err


def test_a_header_alone_gives_a_header(nli, tmp_path, cli):
    (tmp_path / "in.csv").write_text("text\n")
    cli(
        "predict",
        model=nli,
        input=tmp_path / "in.csv",
        output=tmp_path / "out.tsv",
        target="a",
        labels="pro,con",
    )
    assert (tmp_path / "out.tsv").read_text() == "text\tprediction\tp_pro\tp_con\tstatus\n"


def test_repeated_rows_are_computed_once_across_windows(nli, tmp_path, cli, computed):
    source = write_csv(tmp_path / "in.csv", tiny.sample_rows()[:20] * 5)
    cli("predict", model=nli, input=source, output=tmp_path / "out.csv")
    written = read_csv(tmp_path / "out.csv")
    assert (len(computed), written) == (20, written[:20] * 5)


def test_a_killed_job_leaves_no_output_and_goes_on(nli, posts, tmp_path, cli, computed):
    output = tmp_path / "out" / "posts.csv"
    flags = [f"--model={nli}", f"--input={posts}", f"--output={output}"]
    assert python("-c", KILLED_AT_THIRD_WINDOW, "predict", *flags).returncode == -signal.SIGKILL
    assert not output.exists()
    assert "Resuming with 32 finished rows" in cli("predict", *flags).err
    assert len(computed) == 120 - 32
    assert list(output.parent.iterdir()) == [output]
    cli("predict", model=nli, input=posts, output=tmp_path / "unbroken.csv")
    assert output.read_bytes() == (tmp_path / "unbroken.csv").read_bytes()


def test_a_changed_input_is_noticed(interrupted, cli, computed):
    rows = tiny.sample_rows()
    rows[0]["text"] = "Edited since"
    write_csv(interrupted["input"], rows)
    assert "The input has changed" in cli("predict", **interrupted).err
    assert (len(computed), computed[0][0]) == (120 - 31, "Edited since")


@pytest.mark.parametrize("change", ["model", "labels"])
def test_a_changed_model_or_label_set_starts_again(interrupted, cli, computed, tmp_path, change):
    other = tiny.save_model(tmp_path / "other", labels=tiny.NLI_LABELS, hidden_act="relu")
    value = other if change == "model" else "against,favor,none"
    assert "have changed" in cli("predict", **interrupted | {change: value}).err
    assert len(computed) == 120


def test_one_output_has_one_writer(interrupted, cli):
    other = sqlite3.connect(f"{interrupted['output']}.progress")
    other.execute("BEGIN EXCLUSIVE")
    assert_refused(cli("predict", **interrupted), "Another process is writing")
    other.close()


@pytest.mark.parametrize(
    ("header", "flags", "words"),
    [
        ("body,target", {}, ["no column 'text'", "'body', 'target'"]),
        ("text,topic", {}, ["no column 'target'", "text, topic", "--target="]),
        ("text,target,Prediction", {}, ["already has the column 'prediction'", "text, target"]),
        ("text,target,p_none", {}, ["already has the column 'p_none'"]),
        ("text,target", {"output": "in.csv"}, ["is the input"]),
        ("text,target", {"output": "out.doc"}, ["must end in"]),
        ("text,target", {"input": "absent.csv"}, ["no file absent.csv"]),
        ("text,target", {"target": "a", "target_column": "target"}, ["only one of"]),
        ("text,target", {"target": ""}, ["needs a target"]),
        ("text,target", {"label_map": "for"}, ["LABEL=VALUE"]),
        ("text,target", {"colum": "a"}, ["colum"]),
    ],
)
def test_mistakes_overwrite_nothing(nli, tmp_path, cli, monkeypatch, header, flags, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(f"{header}\na,b\n")
    (tmp_path / "out.csv").write_text("earlier work")
    before = contents(tmp_path)
    assert_refused(
        cli("predict", **{"model": nli, "input": "in.csv", "output": "out.csv"} | flags), *words
    )
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("command", "flag"), [("predict", "output"), ("fit", "workdir")])
def test_a_missing_target_is_reported_before_any_model_is_opened(cli, tmp_path, command, flag):
    table = write_csv(tmp_path / "in.csv", [{"text": "Yes", "label": "for"}])
    result = cli(command, input=table, model=tmp_path / "absent", **{flag: tmp_path / "out.csv"})
    assert_refused(result, "no column 'target'")
