import json

import numpy as np
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression

import stance_jax
from tests.estimates.population import labelled, posts
from tests.helpers import assert_refused


def column(result, key):
    return [one[key] for one in result["coefficients"].values()]


@pytest.mark.parametrize("cluster", ["", "writer"])
@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_with_every_label_it_equals_statsmodels(family, cluster):
    table = posts().assign(label=lambda t: t["truth"], y=lambda t: 1.0 * (t["truth"] == "favor"))
    ours = stance_jax.regress(table, "favor ~ region * age", family=family, cluster_column=cluster)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": table["writer"]}}
    errors = errors if cluster else {"cov_type": "HC1"}
    model = (smf.ols if family == "linear" else smf.logit)("y ~ region * age", table)
    theirs = model.fit(use_t=True, **errors)
    assert list(ours["coefficients"]) == list(theirs.params.index)
    np.testing.assert_allclose(column(ours, "estimate"), theirs.params, rtol=1e-6)
    np.testing.assert_allclose(column(ours, "se"), theirs.bse, rtol=1e-6)
    np.testing.assert_allclose(column(ours, "low"), theirs.conf_int()[0], rtol=1e-6)


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_on_a_simple_sample_it_agrees_with_ppi_py(family, monkeypatch):
    import ppi_py

    def unpenalised(penalty, **options):  # scikit-learn 1.10 has no `penalty`.
        assert penalty is None
        return LogisticRegression(C=np.inf, **options)

    monkeypatch.setattr(ppi_py.ppi, "LogisticRegression", unpenalised)
    table = labelled(posts(10_000), 1000)
    ours = stance_jax.regress(table.filter(regex="^(?!p_)"), "favor ~ region + age", family=family)
    x = np.column_stack([np.ones(len(table)), table["region"] == "south", table["age"]])
    y, guess = (1.0 * (table[name] == "favor").to_numpy() for name in ("truth", "prediction"))
    interval = ppi_py.ppi_ols_ci if family == "linear" else ppi_py.ppi_logistic_ci
    low, high = interval(x[:1000], y[:1000], guess[:1000], x[1000:], guess[1000:], alpha=0.05)
    se = np.array(column(ours, "se"))
    assert np.all(np.abs(column(ours, "estimate") - (low + high) / 2) < 0.5 * se)
    np.testing.assert_allclose(2 * 1.96 * se, high - low, rtol=0.1)


def test_it_undoes_errors_that_hide_an_effect():
    table = labelled(posts(8000), 800)
    table.loc[(table["region"] == "south") & (table["age"] % 3 > 0), "prediction"] = "against"
    south = stance_jax.regress(table, "favor ~ region")["coefficients"]["region[T.south]"]
    assert south["raw"] < 0.1 < south["low"] < 0.4 < south["high"]


def test_names_and_cells_are_only_data(tmp_path, capsys):
    harm = f"open('{tmp_path}/made', 'w')"
    table = labelled().rename(columns={"age": "Age in years"}).assign(**{harm: 1})
    table["region"] = table["region"].replace({"south": harm})
    table.loc[:9, "region"] = "NA"
    found = stance_jax.regress(table, "favor ~ Region + `Age in years`")
    assert list(found["coefficients"]) == ["Intercept", f"Region[T.{harm}]", "Age in years"]
    assert (found["rows"], list(tmp_path.iterdir())) == (1990, [])
    assert "lack a covariate, left out of the regression: 10" in capsys.readouterr().err


def test_terms_may_be_transformed(cli, tmp_path):
    labelled().assign(wave=lambda t: t["writer"] % 3 + 9).to_csv(tmp_path / "a.csv")
    formula = "Favor ~ C(wave) + np.log(age) + C(region, contr.treatment('south'))"
    terms = json.loads(cli("regress", input=tmp_path / "a.csv", formula=formula).out)[
        "coefficients"
    ]
    assert list(terms)[1:4] == ["C(wave)[T.10]", "C(wave)[T.11]", "np.log(age)"]
    assert list(terms)[4].endswith("[T.north]")


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("favor ~ age + months", "months is collinear"),
        ("favor ~ regoin", "Did you mean 'region'"),
        ("favour ~ age", "Did you mean 'favor'"),
        ("age + region", "a label on its left"),
        ("favor ~ age +", "cannot be read"),
        ("favor ~ late", "no gold rows of its own"),
        ("favor ~ typed", "row 7, has '45 years'"),
        ("favor ~ text", "over 200 groups"),
    ],
)
def test_an_unsound_formula_gives_no_number(cli, tmp_path, formula, words):
    table = labelled().assign(months=lambda t: 12 * t["age"], late=lambda t: 1 * (t.index > 999))
    table["typed"] = table["age"].astype(str).mask(table.index == 5, "45 years")
    table.to_csv(tmp_path / "a.csv", index=False)
    assert_refused(cli("regress", input=tmp_path / "a.csv", formula=formula), words)


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("age + age^2", r"I\(age"),
        ("factor(region)", r"C\(wave"),
        ("age | region", "takes no"),
        (".", "takes no"),
        ("0", "from 1 to"),
        ("C(region, levels=['north'])", "cannot be computed"),
    ],
)
def test_a_formula_of_another_program_is_refused(right, words):
    with pytest.raises(stance_jax.StanceError, match=words):
        stance_jax.regress(labelled(), f"favor ~ {right}")


def test_scaled_terms_and_conditions_on_a_flag():
    table = labelled().assign(is_south=lambda t: t["region"] == "south")
    plain = column(stance_jax.regress(table, "favor ~ region + age"), "estimate")
    other = column(stance_jax.regress(table, "favor ~ I(is_south==True) + scale(age)"), "estimate")
    np.testing.assert_allclose(other[1:], [plain[1], plain[2] * table["age"].std()])
