import pandas as pd
import pytest

import stance_jax
from stance_jax import StanceError
from stance_jax.labelling.hidden_names import hidden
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
    assert hidden(text, name, name) == (expected, "Alex Doe" if " " in name else "Doe")


def test_a_text_that_does_not_name_its_target_keeps_that_target():
    assert hidden("Build the wall", "Trump", "Trump") == ("Build the wall", "Trump")


def test_the_same_post_about_two_people_gets_one_answer_and_keeps_its_text(nli, capsys):
    plain = stance_jax.predict(posts(), model=nli)
    blind = stance_jax.predict(posts(), model=nli, hide_names="kamala harris, Nikki Haley")
    assert plain["p_favor"][0] != pytest.approx(plain["p_favor"][1], abs=1e-6)
    assert blind["p_favor"][0] == blind["p_favor"][1]
    assert blind["p_favor"][2] == pytest.approx(plain["p_favor"][2], abs=1e-6)
    assert blind[["text", "target"]].equals(posts())
    said = (
        "'Nikki' as 'Alex' and 'Haley' as 'Doe'. Rows about Nikki Haley that have the name: 1 of 1"
    )
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "typed", "read_as"),
    [
        (
            "Joe Biden",
            ("Biden is a bad president", "President Joe Biden"),
            ("Doe is a bad president", "President Alex Doe"),
        ),
        ("Biden", ("Biden has a plan", "Biden's plan"), ("Doe has a plan", "Doe's plan")),
        ("Kamala Harris", ("I like Harris", "Ed Harris"), ("I like Harris", "Ed Harris")),
    ],
)
def test_the_rest_of_a_target_stays_and_so_does_a_namesake(nli, names, typed, read_as):
    def p_favor(row, **flags):
        table = pd.DataFrame([row, ("Good", names)], columns=["text", "target"])
        return stance_jax.predict(table, model=nli, **flags)["p_favor"][0]

    assert p_favor(typed, hide_names=names) == pytest.approx(p_favor(read_as), abs=1e-7)


def test_the_report_says_whose_name_was_hidden(nli, tmp_path):
    table = pd.concat([posts(), pd.DataFrame(tiny.sample_rows())[["text", "target"]]])
    labelled = stance_jax.predict(table, model=nli, hide_names=PEOPLE)
    path = stance_jax.report(labelled.assign(label="favor", target="all"), tmp_path / "a.html")
    assert "the same person (Kamala Harris, Nikki Haley)" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"hide_names": "Kamala Haris"}, "no row's target"),
        ({"hide_names": PEOPLE, "pair_column": "target"}, "--pair_column goes with none of"),
        (
            {"hide_names": PEOPLE, "llm_url": "http://127.0.0.1:1"},
            "--hide_names does not apply to an LLM",
        ),
    ],
)
def test_names_that_cannot_be_hidden_are_refused(nli, flags, words):
    with pytest.raises(StanceError, match=words):
        stance_jax.predict(posts(), **({} if "llm_url" in flags else {"model": nli}), **flags)


def test_a_fitted_run_is_refused_since_its_gold_rows_were_scored_with_names(nli, tmp_path):
    stance_jax.fit(pd.DataFrame(tiny.sample_rows()[:30]), tmp_path, model=nli, fine_tune="never")
    with pytest.raises(StanceError, match="Leave out --hide_names"):
        stance_jax.predict(posts(), model=tmp_path, hide_names=PEOPLE)
