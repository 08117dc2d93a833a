"""The two-part method on untidy and bad input, and its plots."""

import runpy

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.methods import two_part
from tests.support import HOSTILE_NAMES, ROOT, assert_same_bits

MODEL = {"outcome": "score", "risk_factor": "age", "covariates": ["female", "site"]}


def make_data():
    data = two_part.simulate(300, seed=1).astype(float)
    return data.assign(site=pd.Categorical(np.resize(["east", "north", "west"], len(data))))


@pytest.fixture
def data():
    return make_data()


@pytest.fixture(scope="module")
def clean():
    return two_part.fit(make_data(), **MODEL, bootstrap=3, seed=1, n_jobs=1)


def test_untidy_data_and_more_workers_give_the_same_bits(data, clean):
    untidy = data.astype({"age": "Int64", "female": "boolean", "site": "string"})
    incomplete = untidy.head(2).assign(age=pd.NA).astype({"age": "Int64"})
    untidy = pd.concat([incomplete, untidy]).assign(unused=object())
    fit = two_part.fit(untidy, **MODEL, bootstrap=3, seed=1, n_jobs=2)
    assert fit.stats.n_dropped == 2
    assert fit.recycled().equals(clean.recycled())
    assert_same_bits(
        fit.contrasts([True], variable="female", reference=False),
        clean.contrasts(variable="female"),
    )
    predicted = fit.predict(untidy)
    assert predicted.index.equals(untidy.index) and predicted.head(2).isna().all(axis=None)
    assert_same_bits(predicted.iloc[2:], clean.predict(data))


@pytest.mark.parametrize("smoother", ["mgcv", "gam"])
def test_odd_names_and_levels(smoother, data):
    names = dict(zip(["score", "age", "female", "site"], HOSTILE_NAMES[1:], strict=False))
    odd = data.assign(site=data["site"].cat.rename_categories({"west": HOSTILE_NAMES[2]}))
    y, x, *covariates = names.values()
    fit = two_part.fit(
        odd.rename(columns=names),
        outcome=y,
        risk_factor=x,
        covariates=covariates,
        smoother=smoother,
    )
    assert_same_bits(fit.estimates, two_part.fit(data, **MODEL, smoother=smoother).estimates)
    assert fit.recycled([40.1]).index.name == x
    assert HOSTILE_NAMES[2] in fit.recycled(variable=names["site"]).index
    groups = fit.compare_thresholds({"$": [55]}, bootstrap=2, null_draws=19, n_jobs=1).groups
    assert groups.loc[("$", names["site"], HOSTILE_NAMES[2]), "mean_std_error"] > 0
    fit.plot()[0].figure.canvas.draw()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(score=d["score"].mask(d.index == 3, -9)), "negative in 1 rows.*-9"),
        (lambda d: d.assign(score=d["score"] + 1), "no zeros.*find_thresholds"),
        (lambda d: d.assign(score=0), "no positive values"),
        (lambda d: d.assign(score=d["score"] > 0), "does not vary among the rows with a positive"),
        (lambda d: d.assign(score=d["score"].mask(d.index == 3, np.inf)), "'score' .* infinite"),
        (lambda d: d.assign(score=np.nan), "no rows without missing values"),
        (lambda d: d.assign(age=50), "'age' is constant"),
        (lambda d: d.assign(age=d["age"] // 20), "'age' has 4 distinct values"),
        (lambda d: d.assign(female=1), "'female' is constant"),
        (lambda d: d.assign(female=d["age"] * 2), "'female' repeats other columns"),
        (lambda d: d.assign(score=d["score"] * (d["site"] != "west")), "'west' of 'site' does not"),
        (lambda d: d.rename(columns={"age": "Age"}), "The nearest is 'Age'"),
    ],
)
def test_bad_data_names_its_cause(change, message, data):
    with pytest.raises(ValueError, match=message):
        two_part.fit(change(data), **MODEL)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_time_is_no_covariate(zone, data):
    seen = pd.date_range("2020-01-01", periods=len(data), tz=zone)
    with pytest.raises(TypeError, match="'seen' must hold numbers"):
        two_part.fit(data.assign(seen=seen), **MODEL | {"covariates": ["seen"]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["age"]}, "'age' is named twice"),
        ({"risk_factor": "site", "covariates": []}, "'site' must hold numbers"),
        ({"transform": "log10"}, "transform must be one of"),
        ({"df": 3}, "df with smoother='gam'"),
        ({"bootstrap": 1}, "bootstrap must be 0 or"),
        ({"grid": [1, np.nan]}, "finite numbers"),
    ],
)
def test_bad_options(options, message, data):
    with pytest.raises((ValueError, TypeError), match=message):
        two_part.fit(data, **MODEL | options)


@pytest.mark.parametrize(
    ("cuts", "message"),
    [
        ([30], "'<30' of 'age' is empty"),
        ([50.2, 50.7], "'50.2 to <50.7' of 'age' is empty"),
        ([55, 55], "is empty"),
        ([], "is empty"),
    ],
)
def test_an_empty_group_is_an_error(cuts, message, clean):
    with pytest.raises(ValueError, match=message):
        clean.compare_thresholds({"cuts": cuts})


def test_a_cut_starts_a_group(clean, data):
    comparison = clean.compare_thresholds({"one": [55], "many": [40, 50, 60, 70]}, bootstrap=0)
    sizes = comparison.groups.loc["one"].loc["age", "n"]
    assert sizes.to_dict() == {"<55": (data["age"] <= 54).sum(), "55+": (data["age"] >= 55).sum()}
    assert (comparison.tests["p_value_searched"] > comparison.tests["p_value"]).all()


def test_bad_questions(data):
    fit = two_part.fit(data, **MODEL | {"covariates": ["site", "severity"]})
    with pytest.raises(ValueError, match="level 'south'"):
        fit.recycled(["south"], variable="site")
    with pytest.raises(ValueError, match="Choose some with at="):
        fit.recycled(variable="severity")
    with pytest.warns(UserWarning, match="extrapolation"):
        fit.recycled([90])


def test_failed_replicates_are_counted(data):
    positives = data.index[data["score"] > 0]
    data["rare"] = data.index.isin(positives[:3]) | (data["score"].eq(0) & (data.index < 20))
    with pytest.warns(rb.RWarning, match="1 of 12 failed.*'rare' is constant"):
        fit = two_part.fit(data, **MODEL | {"covariates": ["rare"]}, k=4, bootstrap=12, seed=2)
    assert (fit.stats.n_failed, len(fit.replicates)) == (1, 11)
    assert "1 of 12 failed" in str(fit)


def test_figures_show_bands_rugs_thresholds_and_sparse_ends(clean, tmp_path):
    table = clean.recycled()
    axes = [*clean.plot([42, 66]), clean.plot_combined([42, 66])]
    drawn = [
        clean.effects["probability"]["estimate"],
        table["probability"],
        clean.effects["positive"]["estimate"],
        table["conditional_mean"],
        table["mean"],
    ]
    for ax, expected in zip(axes, drawn, strict=True):
        curve, *thresholds = ax.lines
        assert_same_bits(curve.get_ydata(), expected)
        assert [line.get_xdata()[0] for line in thresholds] == [42, 66]
        assert len(ax.patches) == 2
    assert len(axes[0].collections[1].get_segments()) == clean.stats.n_obs
    assert len(axes[2].collections[1].get_segments()) == clean.stats.n_positive
    clean.save(tmp_path / "fit.rbridge", include_rows=False)
    loaded = rb.load(tmp_path / "fit.rbridge")
    assert len(loaded.plot()) == 4 and loaded.recycled([40]).equals(table.loc[[40]])


def test_example_draws_the_papers_figures(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["two_part.py", "--bootstrap", "4"])
    runpy.run_path(str(ROOT / "examples/two_part.py"), run_name="__main__")
    assert len(list(tmp_path.glob("*.png"))) == 4
    assert "p_value_searched" in capsys.readouterr().out
