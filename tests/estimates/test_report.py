import html.parser
import shutil

import pandas as pd
import pytest

import stance_jax
from stance_jax.runtime import environment
from tests import tiny
from tests.estimates.population import labelled

HARM = '<script>alert(1)</script><img src="http://127.0.0.1/x">'


class Parsed(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_it_has_the_commands_figures_and_posts_stay_text(tmp_path):
    table = labelled()
    table["text"] += HARM
    table["region"] = table["region"].replace({"south": HARM})
    flags = {"by": "region", "cluster_column": "writer"}
    path = stance_jax.report(
        table,
        tmp_path / "a.html",
        title=HARM,
        time_column="day",
        formula="favor ~ age",
        errors=10,
        **flags,
    )
    page = Parsed(path)
    assert "script" not in page.tags
    assert [source[:19] for source in page.sources] == ["data:image/svg+xml;"] * 2
    share = stance_jax.shares(table, **flags)[HARM]["favor"]
    assert (
        "{:.1f} ({:.1f} to {:.1f})".format(*(100 * share[k] for k in ("share", "low", "high")))
        in page.text
    )
    slope = stance_jax.regress(table, "favor ~ age", **flags)["coefficients"]["age"]["estimate"]
    assert f"{slope:#.3g}" in page.text
    wrong = table[table["label"].notna() & (table["label"] != table["prediction"])]
    assert wrong["text"][wrong.filter(like="p_").max(axis=1).idxmax()] in page.text
    for words in "clustering by writer", "[name the model]", "[confirm how they were drawn]":
        assert words in page.text
    assert "on trams" not in Parsed(stance_jax.report(table, path)).text


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_the_methods_follow_a_table_through_the_whole_path(
    nli, tmp_path, monkeypatch, is_elsewhere
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    rows = pd.DataFrame(tiny.sample_rows())
    asked = {"hypothesis": "Long live {target}.", "record": "record.json"}
    stance_jax.predict(rows[["text", "target"]], "labelled.xlsx", model=nli, **asked)
    stance_jax.sample(
        "labelled.xlsx", "drawn.csv", size=60, unsure=True, coders=2, seed=7, format="csv"
    )
    for path in tmp_path.glob("drawn_sheets/*.csv"):
        sheet = pd.read_csv(path).drop(columns="label").merge(rows[["text", "target", "label"]])
        sheet.to_csv(path)
    gold = stance_jax.agree(pd.read_csv("drawn.csv"), sheets="drawn_sheets")["table"]
    if is_elsewhere:
        shutil.rmtree(environment.cache_dir() / "records")
    path = stance_jax.report(gold[::-1], "a.html", record="record.json" * is_elsewhere)
    text = Parsed(path).text
    for words in str(nli), "Long live {target}.", "float32", "from 2 coders", "alpha was 1.00":
        assert words in text
    assert ("stratified by the model's uncertainty; seed 7" in text) != is_elsewhere
    assert "[" not in text.partition("Methods")[2]
    assert "on trust" not in text

    other = gold.assign(prediction=gold["label"].fillna("none"))
    assert "[name the model]" in Parsed(stance_jax.report(other, "a.html")).text
