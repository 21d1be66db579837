import pandas as pd
import pytest

import stance_jax
from stance_jax import StanceError
from stance_jax.inference.hidden_names import hidden
from tests import tiny

POST = "{first} {last} is great, and so is {last}'s plan #{first}{last}2024 @team{last}"
PEOPLE = ["Kamala Harris", "Nikki Haley"]


def posts():
    texts = [POST.format(first=name.split()[0], last=name.split()[1]) for name in PEOPLE]
    return pd.DataFrame({"text": [*texts, "I love trams"], "target": [*PEOPLE, "trams"]})


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Donald Trump", "Donald Trump's anti-TRUMP trumpet", "Alex Doe's anti-DOE trumpet"),
        (
            "Donald Trump",
            "@realDonaldTrump #nevertrump Trump2016",
            "@realAlexDoe #neverdoe Doe2016",
        ),
        (
            "Ted Cruz",
            "Ted is wanted #wanted #TedCruz #Ted",
            "Alex is wanted #wanted #AlexDoe #Alex",
        ),
        ("Ursula von der Leyen", "Ursula von der Leyen, der Chef", "Alex Doe, der Chef"),
        ("Pedro Sánchez", "SÁNCHEZ dimite, Pedro", "DOE dimite, Alex"),
        ("Lula", "Lula (again)", "Doe (again)"),
        ("J. (Jo) Li+", "J. (Jo) Li+ won, Jx lost", "Alex Doe won, Jx lost"),
    ],
)
def test_a_name_goes_from_words_and_tags_but_not_from_other_words(name, text, expected):
    assert hidden(text, name) == (expected, "Alex Doe")


def test_a_text_that_does_not_name_its_target_keeps_that_target():
    assert hidden("Build the wall", "Donald Trump") == ("Build the wall", "Donald Trump")


def test_the_same_post_about_two_people_gets_one_answer_and_keeps_its_text(nli, capsys):
    plain = stance_jax.predict(posts(), model=nli)
    blind = stance_jax.predict(posts(), model=nli, hide_names="kamala harris, Nikki Haley")
    assert plain["p_favor"][0] != pytest.approx(plain["p_favor"][1], abs=1e-6)
    assert blind["p_favor"][0] == blind["p_favor"][1]
    assert blind["p_favor"][2] == pytest.approx(plain["p_favor"][2], abs=1e-6)
    assert blind[["text", "target"]].equals(posts())
    assert (
        "Nikki Haley is hidden in the rows that have that name: 1 of 1" in capsys.readouterr().err
    )


def test_the_report_says_whose_name_was_hidden(nli, tmp_path):
    table = pd.concat([posts(), pd.DataFrame(tiny.sample_rows())[["text", "target"]]])
    labelled = stance_jax.predict(table, model=nli, hide_names=PEOPLE)
    path = stance_jax.report(labelled.assign(label="favor", target="all"), tmp_path / "a.html")
    assert "named its target (Kamala Harris, Nikki Haley)" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"hide_names": "Kamala Haris"}, "no row's target"),
        ({"hide_names": PEOPLE, "pair_column": "target"}, "does not go with --pair_column"),
        ({"hide_names": PEOPLE, "llm_url": "http://127.0.0.1:1"}, "does not go with an LLM"),
    ],
)
def test_names_that_cannot_be_hidden_are_refused(nli, flags, words):
    with pytest.raises(StanceError, match=words):
        stance_jax.predict(posts(), **({} if "llm_url" in flags else {"model": nli}), **flags)


def test_a_fitted_run_is_refused_since_its_gold_rows_were_scored_with_names(nli, tmp_path):
    stance_jax.fit(pd.DataFrame(tiny.sample_rows()[:30]), tmp_path, model=nli, fine_tune="never")
    with pytest.raises(StanceError, match="Leave out --hide_names"):
        stance_jax.predict(posts(), model=tmp_path, hide_names=PEOPLE)
