import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.convert import RCode
from rbridge.methods import imputation
from rbridge.runtime.calls import run
from tests.support import ROOT, reference

MODEL = {"target": "y", "predictors": ["x"], "seed": 1, "n_jobs": 1}


def nested(n_psus=40, n_people=5, n_rows=30, psu_sd=1.0, person_sd=1.0, slope_sd=0.0):
    """Complete rows. Each test hides some, and compares the imputations with what it hid."""
    random = np.random.default_rng(1)
    person = np.repeat(range(n_psus * n_people), n_rows)
    psu, (x, noise) = person // n_people, random.normal(size=(2, len(person)))
    level, slope, age = random.normal(size=(3, n_psus * n_people))[:, person]
    y = (2 + slope_sd * slope) * x + psu_sd * random.normal(size=n_psus)[psu] + person_sd * level
    return pd.DataFrame({"y": y + noise, "x": x, "age": age, "person": person, "psu": psu})


def imputed(rows, lost, **settings):
    made = imputation.impute(rows.assign(y=rows["y"].mask(lost)), **MODEL | settings)
    assert made.imputed.isin(rows.loc[~lost, "y"].tolist()).all(axis=None)
    return made.imputed


def residual_means(rows, cells, unit):
    return cells.sub(2 * rows["x"], axis=0).dropna().groupby(rows[unit]).mean()


def test_the_mixed_model_is_nlmes(tmp_path):
    rows = nested(n_psus=200, n_rows=4).sample(frac=0.7, random_state=1).sort_index()
    rows["person"] = pd.factorize(rows["person"])[0]
    rows.to_csv(tmp_path / "rows.csv")
    expected = reference("imputation_mixed", tmp_path / "rows.csv")
    arguments = {"formula": RCode("~y + I(x) + I(age)"), "data": rows[["y", "x", "age"]]}
    sent = {"arguments": arguments | {"tlinear": True}}
    units = [rows[name].to_numpy(np.int32) + 1 for name in ("person", "psu")]
    found = run("imputation_standard_effects", sent | {"units": units}, seed=1)
    for table, name in zip(found, ["person", "psu"], strict=True):
        standard = expected[name] / expected["sigma"] / np.sqrt(expected[f"{name}_ratio"])
        # The posterior's mode is near the restricted likelihood's, but its prior moves it a little.
        np.testing.assert_allclose(table["effect"], standard, atol=0.01)


def test_imputed_people_and_clusters_vary_as_the_true_ones_do():
    rows = nested(n_psus=120, n_rows=10, person_sd=2)
    lost = rows["psu"] >= 80
    cells = imputed(rows, lost, cluster="psu", person="person")
    people = residual_means(rows, cells, "person")
    within = people.groupby(people.index // 5).var().mean(axis=None)
    assert within == pytest.approx(4 + 1 / 10, rel=0.2)
    between = residual_means(rows, cells, "psu").var().mean()
    assert between == pytest.approx(1 + 4.1 / 5, rel=0.3)
    alone = imputed(rows, lost, cluster="psu")
    assert residual_means(rows, alone, "psu").var().mean() == pytest.approx(1 + 4.1 / 5, rel=0.3)


def test_peoples_slopes_vary_too():
    rows = nested(psu_sd=0, slope_sd=0.7)
    cells = imputed(rows, rows["psu"] >= 28, person="person")
    slopes = cells.groupby(rows["person"]).apply(
        lambda own: pd.Series(np.polyfit(rows.loc[own.index, "x"], own, 1)[0])
    )
    assert slopes.std().mean() == pytest.approx(0.7, rel=0.25)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"pmmtype": 1, "tlinear": False},
        {"pmmtype": 3, "match": "kclosest"},
        {"match": "weighted"},
    ],
    ids=str,
)
def test_a_person_with_some_rows_keeps_their_own_level(settings):
    rows = nested(n_psus=10, person_sd=2)
    lost = rows.index % 3 == 0
    cells = imputed(rows, lost, cluster="psu", person="person", n_impute=2, **settings)
    truth = residual_means(rows, rows.loc[lost, ["y"]], "person")["y"]
    errors = residual_means(rows, cells, "person").sub(truth, axis=0)
    assert (errors.std() < 0.7).all() and truth.std() > 1.5


def test_rows_with_the_same_predictors_get_different_donors():
    rows = nested(n_psus=6, n_people=1, n_rows=200, person_sd=3)
    rows = rows.assign(y=rows["y"] - 2 * rows["x"], x=rows.index % 2)
    cells = imputed(rows, rows["psu"] == 5, cluster="psu")
    assert cells.std().mean() == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_clusters_effects_in_two_groups_are_as_related_as_the_donors(is_shared):
    rows = nested(n_psus=90, n_people=2, n_rows=10, psu_sd=is_shared, person_sd=not is_shared)
    rows["sex"] = rows["person"] % 2
    cells = imputed(rows, rows["psu"] >= 60, cluster="psu", by="sex")
    means = residual_means(rows, cells, "person")
    correlation = np.corrcoef(means[::2].to_numpy().ravel(), means[1::2].to_numpy().ravel())[0, 1]
    assert correlation == pytest.approx(0.9 if is_shared else 0, abs=0.3)


def test_a_persons_missing_predictor_has_one_value_and_a_clusters_may_be_used():
    rows = nested(n_psus=30, n_rows=20, psu_sd=0, person_sd=0.1)
    rows = rows.assign(y=rows["y"] + 4 * rows["age"] + rows["psu"] / 3, size=rows["psu"] / 3)
    rows["age"] = rows["age"].mask(rows["person"] % 30 == 5)
    model = {"predictors": ["x", "age", "size"], "cluster": "psu", "person": "person"}
    cells = imputed(rows, rows["psu"] % 3 == 1, **model, n_impute=2)
    about = cells.sub(2 * rows["x"], axis=0).dropna().groupby(rows["person"]).std()
    assert about.loc[about.index % 30 == 5].mean(axis=None) < 1.5
    errors = cells.sub(rows["y"], axis=0)[rows["age"].notna()].dropna()
    assert (errors.std() < 2).all()


def test_a_category_and_a_target_without_noise_are_imputed():
    rows = nested(n_psus=10, n_rows=10)
    lost = rows.index % 4 == 0
    bands = pd.cut(rows["y"], [-99, -1, 1, 99], labels=["low", "middle", "high"])
    cells = imputed(rows.assign(y=bands), lost, person="person", n_impute=10)
    assert np.mean([cells[i] == bands[lost] for i in cells]) > 0.6
    cells = imputed(rows.assign(y=rows["age"]), lost, person="person")
    assert np.corrcoef(cells[0], rows.loc[lost, "age"])[0, 1] > 0.999


def test_the_person_is_that_of_prepare(tmp_path):
    minutes, people = imputation.simulate(n_psus=4, n_days=1, n_missing_psus=1, seed=1)
    renamed = (table.rename(columns={"SEQN": "id"}) for table in (minutes[::9], people))
    rows = imputation.prepare(*renamed, columns=imputation.Columns(person="id"))
    rows.to_parquet(tmp_path / "rows.parquet")
    model = MODEL | {"target": "PAXSTEP", "predictors": ["PAXINTEN"], "n_impute": 1}
    named = imputation.impute(rows, **model, person="id")
    for data in (rows[rows["PAXCAL"] == 1], tmp_path / "rows.parquet"):
        assert imputation.impute(data, **model).imputed.equals(named.imputed)
    rows.attrs.clear()
    assert imputation.impute(rows.rename(columns={"id": "seqn"}), **model).person == ("seqn",)
    with pytest.warns(rb.RWarning, match="Name it in person="):
        imputation.impute(rows, **model)


def test_far_recipients_are_listed():
    rows = nested(n_psus=8, n_rows=10).assign(sex=lambda frame: frame["person"] % 2)
    rows["y"] = rows["y"].mask(rows["psu"] == 7)
    rows["age"] = (rows["person"] % 10.0).mask(rows["person"] == 37, 12).mask(rows.index > 389, 10)
    model = MODEL | {"predictors": ["x", "age"], "person": "person", "by": "sex", "n_impute": 1}
    with pytest.warns(rb.RWarning, match="far outside the donors' range of 'age'"):
        far = imputation.impute(rows, **model).far_recipients
    assert far.reset_index().to_numpy().tolist() == [[1, 37, "age", 12, 1, 9, 10]]


@pytest.mark.slow
def test_pooled_limits_cover_where_the_papers_do_not(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from simulations.imputation import NESTED, covers, pooled

    def coverage(n, **options):
        table = pooled(NESTED, n, **options)
        return {
            what: covers(table.xs(what, level=1), t).mean() for what, t in NESTED.truths.items()
        }

    # With true rates of 95% and 68%, each bound is missed by chance about once in a hundred.
    assert min(coverage(50).values()) >= 0.86
    assert coverage(25, random_effects=False)["share of people above 11"] <= 0.88


def test_predictors_that_multiply_the_target_keep_their_slopes():
    random = np.random.default_rng(1)
    person, (x, z, noise) = np.repeat(range(1200), 5), random.normal(size=(3, 6000))
    y = np.exp(0.4 * (x + z) + 0.2 * (random.normal(size=1200)[person] + noise))
    lost = random.random(6000) < 1 / (1 + np.exp(0.5 - z))
    rows = pd.DataFrame({"y": np.where(lost, np.nan, y), "x": x, "z": z, "person": person})

    def share_of_slope(**options):
        model = {"target": "y", "predictors": ["x", "z"], "person": "person"}
        made = imputation.impute(rows, **model, **options, seed=1)
        return np.mean([np.cov(x, one["y"])[0, 1] for one in made]) / np.cov(x, y)[0, 1]

    assert share_of_slope() == pytest.approx(1, abs=0.04)
    assert share_of_slope(tlinear=True) < 0.95


def test_recipients_beyond_all_donors_get_more_extreme_values_than_their_donors():
    random = np.random.default_rng(2)
    person, x = np.repeat(range(400), 5), random.uniform(0, 10, 2000)
    y = x + random.normal(0, 0.1, 400)[person] + random.normal(0, 2, 2000)
    rows = pd.DataFrame({"y": np.where(x > 8.5, np.nan, y), "x": x, "person": person})

    def slope_among_recipients(**options):
        model = {"target": "y", "predictors": ["x"], "person": "person", "linear": ["x", "y"]}
        made = imputation.impute(rows, **model, **options, n_impute=10, seed=1)
        return np.polyfit(x[x > 8.5], made.imputed.mean(axis=1), 1)[0]

    # The truth is 1. A slope over so short a range has an error of about 0.1.
    assert slope_among_recipients() == pytest.approx(1, abs=0.3)
    assert slope_among_recipients(tlinear=True) < 0.3


@pytest.mark.parametrize("others", [["no"], ["no", "yes"]])
def test_a_category_keeps_its_slope_where_people_differ_much(others):
    random = np.random.default_rng(3)
    person, x = np.repeat(range(1500), 4), random.normal(size=6000)
    is_event = 0.5 * x + 1.5 * random.normal(size=1500)[person] + random.normal(size=6000) > 1.8
    y = pd.Series(np.where(is_event, "perhaps", random.choice(others, 1500)[person]))
    lost = random.random(6000) < 0.4
    rows = pd.DataFrame({"y": y.astype("category").mask(lost), "x": x, "person": person})
    made = imputation.impute(rows, target="y", predictors=["x"], person="person", seed=1)
    share = made.imputed.eq("perhaps").mean(axis=1)
    # The probit curve's mean slope. Its estimate has an error of about 0.005.
    spread = np.sqrt(0.5**2 + 1.5**2 + 1)
    truth = 0.5 / spread * np.exp(-((1.8 / spread) ** 2) / 2) / np.sqrt(2 * np.pi)
    assert np.polyfit(x[lost], share, 1)[0] == pytest.approx(truth, abs=0.012)


@pytest.mark.parametrize("kind", ["number", "category"])
def test_a_target_with_one_value_for_each_person_keeps_it(kind):
    random = np.random.default_rng(4)
    person, x = np.repeat(range(150), 3), random.normal(size=450)
    own = random.normal(170, 8, 150) if kind == "number" else random.choice(list("abc"), 150)
    y = pd.Series(own[person], dtype=None if kind == "number" else "category")
    rows = pd.DataFrame({"y": y.mask(np.arange(450) % 3 == 0), "x": x, "person": person})
    for completed in imputation.impute(rows, target="y", predictors=["x"], person="person", seed=1):
        assert (completed["y"] == y).mean() > 0.995
