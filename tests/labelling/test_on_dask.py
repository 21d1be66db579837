import dataclasses
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stance_jax
from stance_jax import StanceError, loading
from stance_jax.labelling import on_dask
from stance_jax.runtime import provenance
from tests import tiny
from tests.helpers import assert_refused, contents
from tests.mock_llm import asked, failure

CHECKOUT, PARTS, ROWS = Path(__file__).parents[2], 6, 5
A_WHOLE_JOB = """
import stance_jax
from tests.labelling.test_on_dask import Noting
stance_jax.predict({!r}, {!r}, backend=Noting, notes={!r}, target="a", hangs_at="17", workers=1)
"""


class Noting(stance_jax.Backend):
    """Notes each text that it labels, and can die or hang once."""

    @dataclasses.dataclass(frozen=True)
    class Options(stance_jax.Backend.Options):
        notes: str = ""
        dies_at: str = ""
        hangs_at: str = ""

    identity, window = "the same whatever the options", 1

    def label(self, text, target):
        with Path(self.options.notes).open("a") as notes:
            notes.write(f"{text}\n")
        if noted(self.options.notes).count(text) == 1:
            if text == self.options.dies_at:
                os.kill(os.getpid(), signal.SIGKILL)
            if text == self.options.hangs_at:
                time.sleep(600)
        return {"prediction": "favor" if int(text) % 2 else "against"}


def noted(path):
    return Path(path).read_text().split() if Path(path).exists() else []


def write_parts(folder, table, rows):
    for number, start in enumerate(range(0, len(table), rows)):
        (folder / f"year={number % 2}").mkdir(parents=True, exist_ok=True)
        pq.write_table(table[start : start + rows], folder / f"year={number % 2}/{number}.parquet")
    return folder


@pytest.fixture(scope="module")
def client():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(CHECKOUT))
        patch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
        with on_dask.connected(on_dask.ClusterOptions(workers=2)) as client:
            yield client


@pytest.fixture
def numbers(tmp_path):
    texts = [str(number) for number in range(PARTS * ROWS)]
    return write_parts(tmp_path / "in", pa.table({"text": texts}), ROWS)


@pytest.fixture
def label(client, numbers, tmp_path):
    def run(**options):
        asked = {"notes": str(tmp_path / "notes"), "target": "a"} | options
        address = client.scheduler.address
        stance_jax.predict(numbers, tmp_path / "out", backend=Noting, scheduler=address, **asked)
        return sorted(pq.read_table(tmp_path / "out")["text"].to_pylist(), key=int)

    return run


def test_a_labeller_pickles_small_and_its_copies_load_one_model(nli, monkeypatch, capsys):
    opened, open_model = [], loading.open_model
    monkeypatch.setattr(loading, "open_model", lambda *a: opened.append(a) or open_model(*a))
    labeller = stance_jax.Labeller(model=nli, labels="for,against")
    frame = pd.DataFrame(tiny.sample_rows()[:6])
    ours = labeller(frame)
    copy = pickle.loads(stored := pickle.dumps(labeller))
    as_arrow = copy(pa.table(frame))
    assert (len(opened), len(stored) < 1000) == (1, True)
    assert capsys.readouterr().err.count("Model: ") == 1
    assert as_arrow["p_for"].to_pylist() == list(ours["p_for"])
    pd.testing.assert_frame_equal(ours, stance_jax.predict(frame, model=nli, labels="for,against"))


def test_a_dask_frame_comes_back_lazy_with_the_same_labels(nli):
    frame = pd.DataFrame(tiny.sample_rows()[:20])
    lazy = stance_jax.predict(dd.from_pandas(frame, npartitions=3), model=nli)
    whole = stance_jax.predict(frame, model=nli)
    assert list(lazy.columns) == list(whole.columns)
    pd.testing.assert_frame_equal(lazy.compute(), whole, check_dtype=False, atol=1e-5)
    with pytest.raises(StanceError, match="comes back lazy"):
        stance_jax.predict(lazy, "out", model=nli)


def test_each_worker_has_its_own_devices_and_all_listen_on_loopback(client):
    assert {*client.run(lambda: os.environ["CUDA_VISIBLE_DEVICES"]).values()} == {"4", "5"}
    if len(os.sched_getaffinity(0)) > 1:
        cores = (
            client.submit(os.sched_getaffinity, 0, workers=[worker], pure=False).result()
            for worker in client.nthreads()
        )
        assert not set.intersection(*cores)
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = (c for p in ours for c in p.net_connections() if c.status == psutil.CONN_LISTEN)
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_workers_give_the_labels_types_and_record_of_one_process(client, nli, cli, tmp_path):
    rows = [row | {"id": None if i % 7 else 2**60 + i} for i, row in enumerate(tiny.sample_rows())]
    source = write_parts(tmp_path / "in", pa.Table.from_pylist(rows[:40]), 10)
    flags = {"input": source, "model": nli, "max_length": 12, "long": "cut"}
    record = tmp_path / "record.json"
    result = cli(
        "predict",
        output=tmp_path / "out",
        scheduler=client.scheduler.address,
        record=record,
        **flags,
    )
    assert result.err.count("Model: ") == 1
    one_process = cli("predict", output=tmp_path / "one.parquet", **flags)
    told = one_process.err.replace("one.parquet", "out")
    assert result.err.splitlines()[-2:] == told.splitlines()[-2:]
    assert "Rows cut to 12 tokens" in result.err
    ours, theirs = (pq.read_table(tmp_path / name) for name in ("out", "one.parquet"))
    for column in "id", "text", "prediction":
        assert ours[column].to_pylist() == theirs[column].to_pylist()
    gold = ours.append_column("gold", ours["label"])
    stance_jax.report(gold, tmp_path / "a.html", gold_column="gold")
    assert f"model {provenance.read(record)['model']}" in (tmp_path / "a.html").read_text("utf-8")


def test_a_part_with_a_row_that_an_llm_failed_on_is_asked_again(client, llm, numbers, tmp_path):
    options = {"llm_url": llm.url, "llm_model": llm.model, "llm_retries": 0, "target": "a"}
    for first in failure(500, "no"), "favor":
        llm.answer = lambda r, first=first: first if "Text: 7\n" in asked(r) else "favor"
        stance_jax.predict(numbers, tmp_path / "out", scheduler=client.scheduler.address, **options)
    assert len(llm.requests) == PARTS * ROWS + 1
    assert {*pq.read_table(tmp_path / "out")["status"].to_pylist()} == {"ok"}


def test_a_killed_worker_loses_and_doubles_no_row(label, tmp_path):
    texts = [str(number) for number in range(PARTS * ROWS)]
    assert label(dies_at="12") == texts
    assert sorted(noted(tmp_path / "notes"), key=int) == sorted([*texts, "12"], key=int)


def test_a_killed_job_labels_no_finished_row_again(label, numbers, tmp_path):
    notes = tmp_path / "notes"
    program = A_WHOLE_JOB.format(*map(str, (numbers, tmp_path / "out", notes)))
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=CHECKOUT, start_new_session=True) as job:
        while "17" not in noted(notes) and job.poll() is None:
            time.sleep(0.1)
        workers = psutil.Process(job.pid).children(recursive=True)
        os.killpg(job.pid, signal.SIGKILL)
    psutil.wait_procs(workers, timeout=30)  # A worker holds its part's lock until it is gone.
    assert list((tmp_path / "out").glob("year=*/*.parquet"))
    texts = [str(number) for number in range(PARTS * ROWS)]
    assert label() == texts
    assert sorted(noted(notes), key=int) == sorted([*texts, "17"], key=int)
    assert {path.suffix for path in (tmp_path / "out").glob("year=*/*")} == {".parquet"}


def test_only_a_changed_part_is_labelled_again_and_other_settings_are_refused(
    label, numbers, tmp_path
):
    label()
    pq.write_table(pa.table({"text": ["100"]}), numbers / "year=0/0.parquet")
    assert label()[-2:] == ["29", "100"]
    assert noted(tmp_path / "notes")[PARTS * ROWS :] == ["100"]
    before = contents(tmp_path / "out")
    with pytest.raises(StanceError, match="another target"):
        label(target="b")
    (numbers / "year=0/0.parquet").unlink()
    with pytest.raises(StanceError, match="might count twice"):
        label()
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"input": "in/year=0/0.parquet"}, "a folder of Parquet files"),
        ({"output": "in/labelled"}, "inside each other"),
        ({"output": "out.csv"}, "a folder too"),
        ({"text_column": "body"}, "no column 'body'"),
        ({"output": "mine"}, "exists already"),
        ({"share": "0/2"}, "only one of"),
        ({"workers": 0}, "1 or more"),
        ({}, 'pip install ".[dask]"'),
    ],
)
def test_a_mistake_starts_no_cluster(numbers, nli, cli, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "distributed", None)
    write_parts(tmp_path / "mine", pa.table({"text": ["Mine"]}), 1)
    before, usual = contents(tmp_path), {"input": "in", "output": "out", "workers": 2}
    assert_refused(cli("predict", model=nli, target="a", **usual | flags), words)
    assert contents(tmp_path) == before
