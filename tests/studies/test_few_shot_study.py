import json

import numpy as np
import pytest

from stance_jax.studies.reuver import hypotheses
from stance_jax.studies.reuver.hypotheses import Facts, System
from stance_jax.tasks.start import Start
from stance_jax.training import step
from tests.helpers import assert_refused, tiny_flags

SMALL = {
    "data.datasets": "sample_posts,sample_debates",
    "data.shots": 12,
    "data.max_length": 8,
    "train.steps": 2,
    "study.seeds": "0",
}


def test_the_grid_loads_and_compiles_once_and_writes_no_checkpoint(
    roberta, nli, cli, tmp_path, monkeypatch
):
    loaded, load = [], Start.load
    monkeypatch.setattr(Start, "load", lambda name: loaded.append(name) or load(name))
    changes = SMALL | {"study.nli_encoder": nli, "study.bi_nli_encoder": nli}
    result = cli("study", "--config=few_shot", *tiny_flags(roberta, changes), workdir=tmp_path)
    assert result.status == 0, result.err
    assert loaded == [str(roberta), str(nli)]
    found = json.loads((tmp_path / "results.json").read_text())
    assert len({(score["system"], score["dataset"]) for score in found["scores"]}) == 8 * 2
    assert list(found["hypotheses"]) == ["1.1", "1.2", "2.1", "2.2", "3.1"]
    assert f"{nli}, in place of FacebookAI/roberta-large-mnli" in result.out
    written = {path.suffix for path in tmp_path.rglob("*.*")} - {""}
    assert written == {".json", ".md", ".tex", ".png", ".pdf"}
    assert not list(tmp_path.rglob("manifest"))

    compiled = step.whole_step._cache_size()
    more = changes | {"study.seeds": "0,1", "study.knowledge": "plain"}
    assert (
        "±" in cli("study", "--config=few_shot", *tiny_flags(roberta, more), workdir=tmp_path).out
    )
    assert step.whole_step._cache_size() == compiled


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({"data.shots": 500}, "data.shots is 500"),
        ({"data.shots": 1}, "has the label"),
        ({"study.bi_encoder": "/absent", "study.encodings": "bi"}, "--config.study.bi_encoder"),
        ({"study.pairs": "fair"}, "Unknown variant"),
    ],
)
def test_a_bad_grid_is_refused(roberta, cli, tmp_path, changes, word):
    assert_refused(
        cli("study", "--config=few_shot", *tiny_flags(roberta, SMALL | changes), workdir=tmp_path),
        word,
    )


def test_planted_effects_are_found():
    generator = np.random.default_rng(0)
    systems = [
        System(d, e, k)
        for d in ("pro_con", "same_side")
        for e in ("cross", "bi")
        for k in ("plain", "nli")
    ]

    def facts(is_cross_topic, topics):
        scores = {
            s: 50
            + 5 * (s.knowledge == "nli")
            - 8 * (s.encoding == "cross")
            + 6 * (s.encoding == "cross" and not is_cross_topic)
            + 0.2 * topics * is_cross_topic * (s.definition == "pro_con")
            + generator.normal(0, 0.1)
            for s in systems
        }
        return Facts(scores, is_cross_topic, 2, topics)

    found = hypotheses.judge(
        [facts(True, n) for n in (-20, -10, 0, 10, 20)] + [facts(False, 1), facts(False, 2)]
    )
    effects = {number: one["effect"] for number, one in found.items()}
    assert effects == pytest.approx(
        {"1.1": 0, "1.2": 1, "2.1": 6, "2.2": -8 + 12 / 7, "3.1": 5}, abs=0.2
    )
    verdicts = [one["verdict"] for one in found.values()]
    assert verdicts == ["inconclusive", "contradicted", "supported", "contradicted", "supported"]
    assert hypotheses.judge([facts(True, 1)])["3.1"]["verdict"] == "not testable on this selection"
