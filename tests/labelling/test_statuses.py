"""Rows that get no label, or a mark, where a label would mislead."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import stance_jax
from stance_jax.data import languages
from stance_jax.domain.records import LabelRequest
from stance_jax.labelling import encoder
from stance_jax.models import pretrained
from stance_jax.runtime import runs
from tests import tiny
from tests.helpers import contents
from tests.mock_llm import completion

ENGLISH = "THE BIKE LANES HAVE RUINED MY STREET AND NOBODY ASKED #vive_la_bicicleta_siempre"
SPANISH = "Los carriles bici han arruinado mi calle, y nadie nos preguntó nada."
ARABIC = "مسارات الدراجات دمرت شارعي ولم يسألنا أحد"


@pytest.mark.parametrize(("kind", "neither"), [("nli", "neutral"), ("mole_run", "none")])
def test_a_text_with_no_stance_gets_no_side_unless_forced(request, kind, neither):
    model = stance_jax.load(request.getfixturevalue(kind))
    asked = ["Trams"], "trams", ["for", "against"]
    (output,) = (i for i, name in enumerate(model.label_names) if name.lower().endswith(neither))
    scores = model.predict(*asked, force_choice=True)[0].probabilities
    log_probs = np.full((1, 1, len(model.label_names)), -9.0)
    readout = model.readout(LabelRequest(asked[2]))
    assert readout.chance_of_no_side(log_probs) < 0.5
    log_probs[..., output] = 0
    assert readout.chance_of_no_side(log_probs) > 0.99
    if kind == "nli":
        model.params["labels.bias"] += 30 * (np.arange(3) == output)
        (free,), (forced,) = model.predict(*asked), model.predict(*asked, force_choice=True)
        assert (free.label, free.status, forced.status) == (None, "no stance", "ok")
        assert free.probabilities == pytest.approx(scores, abs=1e-4)


def test_removed_posts_are_empty_ones(nli):
    table = pd.DataFrame({"text": ["[removed]", "[deleted]", "[ Removed by Reddit ]", "[sic] no"]})
    found = stance_jax.predict(table, model=nli, target="trams")
    assert found.status.tolist() == [*["empty text"] * 3, "ok"]
    assert stance_jax.load(nli).predict(["[removed]"], "trams")[0].label is None


def test_an_export_marks_the_rows_that_it_has_learnt_and_holds_no_path(nli, tmp_path):
    table = pd.DataFrame(tiny.sample_rows()[:60])
    stance_jax.fit(table[:45], tmp_path / "fitted", model=nli, fine_tune="never", folds=2)
    exported = stance_jax.export(tmp_path / "fitted", tmp_path / "exported")
    found = stance_jax.predict(table, model=exported)
    is_learnt = table.text.isin(table.text[:45])
    assert (found.learnt == "yes").tolist() == is_learnt.tolist()
    assert stance_jax.score(found)["rows"] == sum(~is_learnt)
    assert stance_jax.predict(table[:45], model=tmp_path / "fitted").learnt.isna().all()
    assert not any(b"pytest-of" in content for content in contents(exported).values())


def test_an_llms_examples_are_marked(llm):
    llm.answer = lambda request: completion("favor")
    table = pd.DataFrame({"text": ["Yes", "No"], "label": ["favor", "against"]})
    asked = {"llm_url": llm.url, "llm_model": llm.model, "target": "trams", "examples": table[:1]}
    assert stance_jax.predict(table, **asked).learnt.notna().tolist() == [True, False]


def test_each_row_goes_to_the_model_of_its_language(nli, monkeypatch):
    opened, real = [], encoder.Encoder.__init__

    def with_tiny_model(self, options):
        real(self, dataclasses.replace(options, model=nli))
        self.name = options.model

    def noting(self, rows, on_progress, start=encoder.Encoder.start):
        opened.append(self.name)
        return start(self, rows, on_progress)

    monkeypatch.setattr(encoder.Encoder, "__init__", with_tiny_model)
    monkeypatch.setattr(encoder.Encoder, "start", noting)
    stance_jax.predict(pd.DataFrame({"text": [ENGLISH, "ok", "lol no"]}), target="trams")
    assert opened == ["stance-large"]
    table = pd.DataFrame({"text": [SPANISH, ENGLISH, "", ARABIC]})
    found = stance_jax.predict(table, target="trams")
    assert found.model.fillna("").tolist() == [
        "stance-large",
        "stance-large",
        "",
        "stance-multilingual",
    ]
    alone = stance_jax.predict(table, model=nli, target="trams")
    pd.testing.assert_frame_equal(found.drop(columns="model"), alone, atol=1e-5)


@pytest.mark.real_weights
@pytest.mark.parametrize("name", ["stance-base", "stance-multilingual"])
def test_which_scripts_a_vocabulary_reads(name):
    tokenizer = pretrained.describe(runs.locate(name).manifest["base_model"]).tokenizer()
    texts = ENGLISH, "\U0001d401\U0001d40e\U0001d40b\U0001d403 😀", ARABIC, "自行车道毁了我们的街道"
    found = [languages.can_read(tokenizer, (), text) for text in texts]
    assert found == [True, True, *[name == "stance-multilingual"] * 2]
    assert languages.can_read(tokenizer, ["ARABIC"], ARABIC)


@pytest.mark.real_weights
def test_an_english_model_leaves_other_scripts_and_other_topics_alone(capsys):
    table = pd.DataFrame(
        {"text": [ENGLISH, ARABIC, "Baked my first loaf of bread today.", SPANISH, SPANISH + "!"]}
    )
    asked = {
        "model": "stance-base",
        "precision": "float32",
        "target": "bike lanes",
        "labels": "for,against",
    }
    found = stance_jax.predict(table, **asked)[:3]
    assert "seem not to be in English" in capsys.readouterr().err
    assert found.status.tolist() == ["ok", "script that the model cannot read", "no stance"]
    assert (found.prediction.notna().tolist(), found.p_for.notna().tolist()) == (
        [True, False, False],
        [True, False, True],
    )


@pytest.mark.parametrize(
    ("text", "model"),
    [
        (
            "@greenpeace_org Нет АЭС! https://example.org/stop-it #StopNuclear",
            "stance-multilingual",
        ),
        ("#禁摩限电#不同意 #StopTheBanToday", "stance-multilingual"),
        ("#Brexit #fail ツ", "stance-large"),
    ],
)
def test_links_handles_and_latin_hashtags_do_not_decide_a_posts_model(text, model):
    assert languages.model_for(text) == model
