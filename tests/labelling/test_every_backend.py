"""What the job gives every backend: it drops copies, resumes, shares out and records."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import stance_jax
from stance_jax.grounding.labeller import Grounded
from stance_jax.labelling import llm as by_llm
from stance_jax.labelling.discover import ByPhrases
from stance_jax.labelling.encoder import Encoder
from stance_jax.runtime import cache, provenance
from tests import tiny
from tests.helpers import make_tiny, write_csv
from tests.mock_llm import asked, failure

POSTS, WINDOW = 12, 4
EXAMPLE = Path(__file__).parents[2] / "examples" / "new_backend.py"


@pytest.fixture(scope="module")
def grounding_run(roberta, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grounding")
    changes = {"data.datasets": "sample_grounding", "context.family": "none", "train.steps": 2}
    stance_jax.train(make_tiny("grounding_target", roberta, changes), folder)
    return folder


def watch(kind, monkeypatch):
    texts, start = [], kind.start

    def watched(self, rows, on_progress):
        pending = start(self, rows, on_progress)
        return lambda: texts.extend(row[0] for row in rows) or pending()

    monkeypatch.setattr(kind, "start", watched)
    monkeypatch.setattr(kind, "window", WINDOW)
    return lambda: len(texts)


@pytest.fixture(params=["encoder", "llm", "grounding", "phrases", "phrases by llm", "own"])
def job(request, nli, llm, tmp_path, monkeypatch):
    """`run` labels twelve posts that each come twice, and `work` counts those worked out."""
    context = {"target": "trams", "entity": "dam", "author": "river_trust", "event": "dam"}
    rows = [{"text": f"{row['text']} trams", **context} for row in tiny.sample_rows()[:POSTS]]
    source = write_csv(tmp_path / "in.csv", rows * 2)
    call = stance_jax.discover if "phrases" in request.param else stance_jax.predict
    if "llm" in request.param:
        llm.answer = lambda r: f"Target: trams, Stance: {['FAVOR', 'AGAINST'][len(asked(r)) % 2]}"
        options = {"llm_url": llm.url, "llm_model": llm.model, "llm_concurrency": 1}
        monkeypatch.setattr(by_llm, "_ROWS_PER_REQUEST_SLOT", WINDOW)
        work = llm.requests.__len__
    elif request.param == "own":
        options = {"backend": runpy.run_path(str(EXAMPLE))["WordList"]}
        work = watch(options["backend"], monkeypatch)
    elif request.param == "grounding":
        options = {"model": request.getfixturevalue("grounding_run")}
        work = watch(Grounded, monkeypatch)
    else:
        options = {"model": nli} | ({"encoder": str(nli)} if request.param == "phrases" else {})
        work = watch(ByPhrases if request.param == "phrases" else Encoder, monkeypatch)

    def run(name, **more):
        own = {"llm_cache": str(tmp_path / f"{name}_cache")} if "llm" in request.param else {}
        return call(source, tmp_path / name / "out.csv", **options, **own, **more)

    return SimpleNamespace(run=run, work=work)


def assert_as_if_unbroken(job, output):
    assert (job.work(), list(output.parent.iterdir())) == (POSTS, [output])
    unbroken = pd.read_csv(job.run("unbroken"))
    assert list(unbroken["status"]) == ["ok"] * 2 * POSTS
    pd.testing.assert_frame_equal(pd.read_csv(output), unbroken, atol=1e-5)


def test_an_interrupted_job_works_out_each_post_once(job, monkeypatch):
    add = cache.Store.add

    def stop_after_a_window(self, results):
        add(self, results)
        if not isinstance(self, cache.Cache):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache.Store, "add", stop_after_a_window)
        job.run("broken")
    assert job.work() == WINDOW
    assert_as_if_unbroken(job, job.run("broken"))


def test_shares_divide_the_work_and_are_gathered(job):
    assert not job.run("shared", share="1/2").exists()
    assert 0 < job.work() < POSTS
    job.run("shared", share="0/2")
    assert job.work() == POSTS
    assert_as_if_unbroken(job, job.run("shared"))


def test_the_report_finds_the_record(job, tmp_path):
    labelled = pd.read_csv(job.run("recorded", record=tmp_path / "record.json"))
    record = json.loads((tmp_path / "record.json").read_text())
    assert provenance.find(record["of"]) == record
    gold = labelled[::-1].assign(label=labelled["prediction"])
    page = stance_jax.report(gold, tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"model {record['model']}" in page


def test_a_row_that_an_llm_failed_on_is_asked_again_and_stops_no_gathering(llm, tmp_path):
    source = write_csv(tmp_path / "in.csv", [{"text": str(number)} for number in range(8)])
    options = {"llm_url": llm.url, "llm_model": llm.model, "llm_retries": 0, "target": "trams"}
    llm.answer = lambda r: failure(500, "no") if asked(r).startswith("Text: 3") else "favor"
    for share in "0/1", "0/1", None:
        output = stance_jax.predict(source, tmp_path / "out.csv", share=share, **options)
    assert len(llm.requests) == 8 + 1
    assert pd.read_csv(output)["status"][3] == "server error 500"
