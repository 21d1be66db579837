"""`--long=windows`, and the warning about another language."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stance_jax
from stance_jax.domain.records import BUILT_IN_MODELS
from stance_jax.labelling import language
from stance_jax.labels import windows
from stance_jax.labels.readout import Readout
from stance_jax.models import pretrained
from stance_jax.runtime import runs
from tests import tiny
from tests.helpers import assert_refused, read_csv, write_csv

SENTENCES = [row["text"] for row in tiny.sample_rows()[:12]]
SPANISH = ["Los carriles bici han arruinado mi calle, y nadie nos preguntó.", "ok"]
ENGLISH = ["THE BIKE LANES HAVE RUINED MY STREET AND NOBODY ASKED #vive_la_bicicleta_siempre"]


def characters(texts):
    return [len(text) for text in texts]


@given(st.text("ab .!\n\u3002", min_size=1).filter(str.strip), st.integers(1, 12))
def test_windows_fit_and_leave_no_word_out(text, room):
    spans = windows.spans(text, lambda texts: [len("".join(t.split())) for t in texts], room)
    assert all(len("".join(text[a:b].split())) <= room for a, b in spans)
    covered = set(itertools.chain.from_iterable(itertools.starmap(range, spans)))
    assert all(i in covered for i, character in enumerate(text) if character.strip())


def test_windows_are_whole_sentences_and_overlap_by_one():
    text = "One a. Two b! Six c? Ten d."
    passages = [text[a:b] for a, b in windows.spans(text, characters, 13)]
    assert passages == ["One a. Two b!", "Two b! Six c?", "Six c? Ten d."]


@pytest.mark.parametrize("labels", [["for", "against", "none"], ["for", "against"]])
def test_only_passages_that_take_a_side_decide(labels):
    sources = {label: [(0, i)] for i, label in enumerate(labels)}
    readout = Readout(("",), (0, 1, 2), sources, sideless=("none",))
    aside, mild, strong = [0.09, 0.01, 0.9], [0.1, 0.6, 0.3], [0.05, 0.9, 0.05]
    scores, decided = windows.verdict(readout, np.log([[aside, mild, aside, strong, aside]]))
    assert (labels[scores.argmax()], decided) == ("against", 3)
    scores, decided = windows.verdict(readout, np.log([[aside, [0.1, 0.2, 0.7]]]))
    assert (labels[scores.argmax()], decided) == (labels[-1], 1)


def test_a_long_text_gets_its_passage_and_a_short_one_its_usual_scores(nli, cli, tmp_path):
    texts = [" ".join(SENTENCES), SENTENCES[0], ""]
    table = write_csv(tmp_path / "a.csv", [{"id": 1, "text": text} for text in texts])
    flags = {"input": table, "model": nli, "target": "bike lanes", "max_length": 64}
    assert "Rows cut" in cli("predict", output=tmp_path / "cut.csv", **flags).err
    result = cli("predict", output=tmp_path / "whole.csv", long="windows", **flags)
    assert "Rows cut" not in result.err
    long, short, empty = read_csv(tmp_path / "whole.csv")
    assert 0 < len(long["passage"]) < len(texts[0]) / 2
    assert long["passage"] in texts[0]
    assert short["passage"] == empty["passage"] == ""
    usual = float(read_csv(tmp_path / "cut.csv")[1]["p_favor"])
    assert float(short["p_favor"]) == pytest.approx(usual, abs=1e-5)

    model = stance_jax.load(nli, max_length=64)
    (same,) = model.predict(texts[:1], "bike lanes", long="windows")
    assert (same.label, same.passage) == (long["prediction"], long["passage"])
    assert model.predict([same.passage], "bike lanes")[0].label == same.label
    assert_refused(cli("predict", output=tmp_path / "b.csv", long="all", **flags), "windows")


def test_the_main_language_is_that_of_most_texts():
    assert language.main_language(SPANISH * 3 + ENGLISH) == "es"
    assert language.main_language(["自行车道毁了我们的街道而且没有人问过我们"]) == "zh"
    assert language.main_language(SPANISH + ENGLISH * 2) is None
    assert language.main_language(["ok", "1", ""]) is None


@pytest.mark.real_weights
def test_an_english_model_warns_of_another_language(cli, tmp_path):
    table = write_csv(tmp_path / "a.csv", [{"text": SPANISH[0]}])
    model = "cross-encoder/nli-MiniLM2-L6-H768@b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"
    result = cli("predict", input=table, output=tmp_path / "b.csv", model=model, target="bicis")
    assert "--model=stance-multilingual" in result.err


@pytest.mark.real_weights
@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_only_the_english_built_in_models_warn(name, capsys):
    start = pretrained.describe(runs.locate(name).manifest["base_model"])
    language.warn_unless_read(start.tokenizer(), SPANISH)
    assert ("not to be in English" in capsys.readouterr().err) == (name != "stance-multilingual")


def test_windows_are_offered_only_where_they_can_be_asked_for(nli, cli, tmp_path, capsys):
    speech = " ".join(SENTENCES)
    table = write_csv(tmp_path / "a.csv", [{"text": speech, "reply": SENTENCES[0]}])
    flags = {"input": table, "model": nli, "max_length": 64}
    assert "--long" in cli("predict", output=tmp_path / "b.csv", target="trams", **flags).err
    pairs = cli("predict", output=tmp_path / "c.csv", pair_column="reply", **flags).err
    stance_jax.load(nli, max_length=64).predict([speech], "trams")
    for said in pairs, capsys.readouterr().err:
        assert "Rows cut" in said and "--long" not in said
