"""What the analysis finds where the truth is known, and what it refuses."""

import re
import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rbridge.methods import registry
from rbridge.runtime.calls import run
from rbridge.runtime.exchange import intercept
from rbridge.runtime.jobs import Jobs
from tests.support import HOSTILE_NAMES, ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def registers():
    return registry.simulate(16_000, n_predictors=30, seed=1)


@pytest.fixture(scope="module")
def cohort(registers):
    return registers.cohort()


@pytest.fixture(scope="module")
def reviewed(cohort):
    return registry.review(cohort).apply(cohort)


@pytest.fixture(scope="module")
def lasso(reviewed):
    return registry.fit_lasso(reviewed, "mof", n_folds=4, seed=1, n_jobs=1)


@pytest.fixture(scope="module")
def null():
    cohort = registry.simulate(3000, baseline_risk=0.06, effect_size=0, seed=1).cohort()
    return registry.review(cohort).apply(cohort)


@pytest.fixture(scope="module")
def null_trees(null):
    return registry.fit_boosting(null, "mof", n_trees=60, seed=1, n_jobs=1)


def matrix_cohort(columns, n=400, **changes):
    random = np.random.default_rng(1)
    x = random.random((n, len(columns))) < 0.3
    given = {
        "age": random.integers(45, 90, n),
        "sex": np.resize(["f", "m"], n),
        "outcomes": {"y": random.random(n) < 0.1 + 0.5 * x[:, 0]},
    }
    return registry.Cohort.from_matrix(x, columns, **given | changes)


def test_the_simulated_outcome_follows_the_true_risk(registers, cohort):
    truth = registers.people.set_index("person_id")["true_risk"][cohort.people.index]
    exposures = sum(cohort.exposure(name) * beta for name, beta in registers.effects.items())
    personal = 0.5 * (cohort.people["sex"] == "female") + 0.04 * (cohort.people["age"] - 45)
    np.testing.assert_allclose(np.log(truth / (1 - truth)), np.log(1 / 99) + personal + exposures)
    assert abs(cohort.outcomes["mof"].sum() - truth.sum()) < 3 * truth.sum() ** 0.5


def test_simulating_to_parquet_gives_the_same_cohort(tmp_path, monkeypatch):
    monkeypatch.setattr(registry.simulation, "_BLOCK", 120)
    on_disk = registry.simulate(300, folder=tmp_path, seed=5).cohort()
    in_memory = registry.simulate(300, seed=5).cohort()
    assert len(on_disk) == 300
    assert (on_disk.x != in_memory.x).nnz == 0
    with pytest.raises(FileExistsError):
        registry.simulate(300, folder=tmp_path)


def test_review_drops_the_rare_and_the_collinear_but_no_rare_listed_drug(cohort, reviewed):
    dropped = registry.review(cohort).dropped
    assert reviewed.n_predictors == 30
    assert dropped.loc["proxy:H02A", ["reason", "partner"]].tolist() == [
        "collinear",
        "osteoporosis:H02AB",
    ]
    rare = dropped.index[dropped["reason"] == "rare"]
    assert len(rare) and rare.str.match("dx:Q|proxy:L02B").all()
    assert reviewed.predictors.loc["osteoporosis:L02BG", "prevalence"] < 0.001


def test_review_of_known_columns():
    random = np.random.default_rng(1)
    a, b, noise = random.random((3, 2000))
    a[:10], b[:5], age = 0, 0, random.integers(45, 90, 2000)
    x = pd.DataFrame({"a": a, "b": b, "c": noise, "born": 2018 - age, "ones": 1.0})
    x["sum"] = np.where(np.arange(2000) < 20, 0, 2 * a + b + 0.1 * random.random(2000))
    x["at the limit"], x["below it"] = x.index.isin([30, 40]), x.index == 50
    # Without outcomes, so that none can be read.
    found = registry.review(registry.Cohort.from_matrix(x, age=age, sex=["f"] * 2000))
    assert found.kept == ("a", "b", "c", "at the limit")
    assert found.dropped[["reason", "partner"]].T.to_dict("list") == {
        "born": ["collinear", "age"],
        "sum": ["collinear", "a"],
        "ones": ["constant", ""],
        "below it": ["rare", ""],
    }
    others = np.column_stack([np.ones(2000), age, a, b, noise])
    unexplained = np.linalg.lstsq(others, x["sum"], rcond=None)[1][0] / x["sum"].var(ddof=0) / 2000
    assert found.dropped.loc["sum", "r_squared"] == pytest.approx(1 - unexplained, abs=1e-10)


def test_the_lasso_finds_the_known_effects(registers, lasso):
    exposures = lasso.by_sex.loc[list(lasso.predictors)]
    assert (exposures.loc[registers.effects.index] > 0).all(axis=None)
    assert set(exposures.abs().mean(axis=1).nlargest(6).index) == set(registers.effects.index)
    share = exposures.loc[registers.effects.index].mean(axis=1) / registers.effects
    assert share.between(0.5, 1.3).all()


def test_sampled_boosting_finds_the_effects_and_keeps_absolute_risk(registers, reviewed):
    model = registry.fit_boosting(
        reviewed, "mof", n_trees=100, controls_per_case=4, seed=1, n_jobs=1
    )
    assert (model.strata["n_used"] == 5 * model.strata["events"]).all()
    assert set(model.importance.index[:5]) <= {"age", *registers.effects.index}
    assert model.fitted.mean() == pytest.approx(reviewed.outcomes["mof"].mean(), rel=0.1)


def test_on_a_null_outcome_the_lasso_keeps_next_to_nothing():
    # Over several cohorts: one whose LASSO is empty has an apparent AUC of 0.5 already.
    kept, aucs = [], []
    for seed in range(1, 7):
        cohort = registry.simulate(
            1200, n_predictors=25, baseline_risk=0.15, effect_size=0, seed=seed
        ).cohort()
        cohort = registry.review(cohort).apply(cohort)
        model = registry.fit_lasso(cohort, "mof", n_folds=4, seed=seed, n_jobs=1)
        kept += list(model.strata["n_terms"])
        aucs += [
            registry.validate(model, cohort, n_boot=3, seed=seed, n_jobs=1).performance.loc["auc"]
        ]
    assert np.mean(kept) < 0.1 * len(model.by_sex)
    auc = pd.DataFrame(aucs).mean()
    assert abs(auc["corrected"] - 0.5) < abs(auc["apparent"] - 0.5)


def test_on_a_null_outcome_replicates_keep_few_trees(null):
    model = registry.fit_boosting(null, "mof", n_trees=60, shrinkage=0.1, seed=1, n_jobs=1)
    result = registry.validate(model, null, n_boot=8, seed=1, n_jobs=1)
    auc = result.performance.loc["auc"]
    assert abs(auc["corrected"] - 0.5) < abs(auc["apparent"] - 0.5)
    assert np.median(result.replicates["size"]) < 10


def test_copies_of_a_person_share_a_fold():
    person = np.random.default_rng(1).integers(0, 300, 300)
    folds = pd.Series(run("registry_folds", {"person": person, "n_folds": 10}, seed=1))
    assert (folds.groupby(person).nunique() == 1).all()
    assert np.ptp(folds.groupby(person).first().value_counts().to_numpy()) <= 1


def test_validation_resumes_and_is_the_same_in_parallel(null, null_trees, tmp_path):
    first = registry.validate(null_trees, null, n_boot=3, n_jobs=2, checkpoint=tmp_path)
    next(tmp_path.rglob("task1.json")).unlink()
    asked = []
    with intercept(lambda request, run_in_r: asked.append(request.function) or run_in_r(request)):
        resumed = registry.validate(null_trees, null, n_boot=3, n_jobs=1, checkpoint=tmp_path)
    assert asked.count("registry_replicate") == 1
    assert resumed == first


def test_rehearsal_is_blind_and_unstratified(reviewed):
    blind = replace(reviewed, outcomes=reviewed.outcomes[[]]).subset(np.arange(16_000) < 6000)
    rehearsal = registry.rehearse(blind, n_trees=30, seed=1, n_jobs=1)
    assert list(rehearsal.lasso.strata.index) == list(rehearsal.boosting.strata.index) == ["all"]
    assert "sex:male" in rehearsal.lasso.predictors
    assert 40 < rehearsal.lasso.stats.n_events < 80
    assert rehearsal.lasso.strata.loc["all", "n_terms"] <= 3
    # No more than three trees at the protocol's rate.
    assert rehearsal.boosting.strata.loc["all", ["n_trees", "shrinkage"]].prod() <= 0.3


def test_boosting_refuses_the_full_size_before_asking_r():
    n = 2_500_000
    full = registry.Cohort.from_matrix(
        sparse.csc_array((n, 782)),
        [f"c{number}" for number in range(782)],
        age=np.full(n, 60),
        sex=np.arange(n) % 2,
        outcomes={"y": np.arange(n) % 101 == 0},
    )
    with (
        intercept(lambda request, run_in_r: pytest.fail("R was asked")),
        pytest.raises(ValueError, match=r"about \d+ GB in all.*Pass controls_per_case=20 "),
    ):
        registry.fit_boosting(full, max_memory_gb=16)


def test_boosting_runs_one_sex_at_a_time_if_two_do_not_fit(monkeypatch):
    widths, run_jobs = [], Jobs.run
    monkeypatch.setattr(
        Jobs, "run", lambda jobs, *a, **k: widths.append(jobs.n_jobs) or run_jobs(jobs, *a, **k)
    )
    one_sex_gb = 200 * 3 * 50 / 1e9
    registry.fit_boosting(
        matrix_cohort(["a"]), n_trees=10, n_jobs=2, max_memory_gb=1.5 * one_sex_gb
    )
    assert widths == [1]


def test_a_duplicated_index_changes_nothing():
    plain = matrix_cohort(["a", "b"])
    repeated = matrix_cohort(["a", "b"], age=plain.people["age"].set_axis([7] * 400))
    repeated = replace(repeated, outcomes=plain.outcomes.set_axis([7] * 400))
    fitted = [
        registry.fit_lasso(registry.review(c).apply(c), n_folds=3, seed=1).predict(c)
        for c in (plain, repeated)
    ]
    pd.testing.assert_series_equal(fitted[1], fitted[0].set_axis([7] * 400), check_exact=True)


@pytest.mark.parametrize("fit", [registry.fit_lasso, registry.fit_boosting])
def test_a_stratum_without_events_is_named(fit):
    cohort = matrix_cohort(["a"], outcomes={"y": np.arange(400) % 4 == 0})
    with pytest.raises(ValueError, match="Sex 'm' has 0 event.* among 200 people"):
        fit(cohort)


def test_a_cohort_that_does_not_match_the_model_is_refused(registers, cohort, reviewed, lasso):
    with pytest.raises(ValueError, match="fitted with lookback_years=15"):
        lasso.predict(registers.cohort(lookback_years=10))
    with pytest.raises(ValueError, match="lacks 1 of the model's predictors, such as 'dx:S52'"):
        lasso.predict(cohort.drop("dx:S52"))
    with pytest.raises(ValueError, match="lacks"):
        lasso.predict(matrix_cohort(["dx:S52"]))
    with pytest.raises(ValueError, match="no model for sex 'F'"):
        lasso.predict(registers.cohort(people=registers.people.assign(sex="F")))
    with pytest.raises(ValueError, match="not the cohort that the model was fitted to"):
        registry.validate(lasso, cohort)
    with pytest.raises(ValueError, match=r"one of the cohort's, \['mof', 'hip'\]"):
        registry.fit_lasso(reviewed)
    with pytest.raises(ValueError, match="The nearest is 'dx:S52'"):
        registry.fit_lasso(reviewed, "mof", splines=["S52"])


def test_tied_ages_and_unexposed_splines_fit():
    cohort = matrix_cohort(["a", "b"], age=np.resize([65, 65, 65, 75], 400))
    women = (cohort.people["sex"] == "f").to_numpy()
    cohort = replace(cohort, x=sparse.csc_array(cohort.x.toarray() * np.c_[women | True, women]))
    model = registry.fit_lasso(cohort, splines={"b": 3}, n_folds=3, seed=1, n_jobs=1)
    assert list(model.fits["m"].splines["age"]["knot"]) == [20, 30]
    assert (model.by_sex.loc["a"] > 1).all()


def test_evaluation_curves():
    random = np.random.default_rng(1)
    risk = random.uniform(0, 0.02, 200_000)
    result = registry.evaluate(random.random(len(risk)) < 2 * risk, risk)
    # lowess with its default iterations would be zero everywhere.
    np.testing.assert_allclose(
        result.calibration["observed"], 2 * result.calibration["risk"], atol=2e-3
    )
    assert result.emax_curve["emax"].is_monotonic_increasing
    assert result.emax_curve.iloc[-1].tolist() == [1, result.emax]
    x, y = result.roc.to_numpy().T
    assert (np.diff(x) * (y[1:] + y[:-1]) / 2).sum() == pytest.approx(result.auc, abs=1e-3)
    assert (x[0], y[0], x[-1], y[-1]) == (0, 0, 1, 1)
    assert result.groups["n"].tolist() == [20_000] * 10


def test_a_constant_prediction():
    result = registry.evaluate([0, 0, 0, 1], [0.5] * 4)
    assert (result.auc, result.emax, result.ici) == (0.5, 0.25, 0.25)


@pytest.mark.parametrize(
    ("y", "risk", "message"),
    [
        ([0, 0], [0.1, 0.2], "0 events among 2"),
        ([1, 2], [0.1, 0.2], "must be binary"),
        ([0, 1], [-2, 0.2], "not log odds"),
        ([0, 1], [0.1], "has 1 values where 2"),
        ([0, 1], [0.1, None], "1 missing"),
        ([0, 1], [[0.9, 0.1], [0.8, 0.2]], "one dimension"),
        (pd.Series([0, 1]), pd.Series([0.1, 0.2], [1, 0]), "different indexes"),
    ],
)
def test_bad_predictions(y, risk, message):
    with pytest.raises(ValueError, match=message):
        registry.evaluate(y, risk)


def test_the_report_holds_aggregates_only_and_names_stay_text(tmp_path):
    ids = [f"person-{number}" for number in range(400)]
    sex = pd.Series(np.resize(HOSTILE_NAMES[3:5], 400), ids)
    cohort = matrix_cohort(HOSTILE_NAMES[3:] + HOSTILE_NAMES[:3], sex=sex)
    x = cohort.x.toarray()
    x[3:, -1], x[:3, -1] = 0, 1
    cohort = registry.Cohort.from_matrix(
        x, cohort.predictors.index, age=cohort.people["age"], sex=sex, outcomes=cohort.outcomes
    )
    review = registry.review(cohort, min_prevalence=0.01)
    trees = registry.fit_boosting(cohort, n_trees=20, seed=1, n_jobs=1)
    model = registry.fit_lasso(cohort, n_folds=3, seed=1, n_jobs=1)
    assert trees.importance.index[0] == HOSTILE_NAMES[3]
    registry.write_report(tmp_path / "report.html", cohort, review, model, trees)
    page = (tmp_path / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 4
    text = re.sub(r'src="[^"]*"', "", page)
    assert "person-" not in text and "<script" not in text and "&lt;script" in text
    assert re.search(r"<td>dx</td>\s*<td>&lt;5</td>\s*<td>rare</td>", text)
    assert "0.0075" not in text
    assert text.count("<tr") < 60


def test_the_report_gives_away_no_warning_and_no_hidden_count(cohort, tmp_path):
    trees = registry.fit_boosting(cohort, "mof", n_trees=10, controls_per_case=3, seed=1, n_jobs=1)
    trees = trees.model_copy(update={"warnings": ("non-integer x = 339.21",)})
    for min_count, is_shown in ((5, True), (int(trees.strata["events"].min()) + 1, False)):
        registry.write_report(tmp_path / "report.html", cohort, trees, min_count=min_count)
        page = (tmp_path / "report.html").read_text()
        assert "Warnings: 1." in page and "339.21" not in page
        assert ("<th>n_used</th>" in page) == ("<th>offset</th>" in page) == is_shown


def test_the_example_runs(tmp_path):
    runpy.run_path(ROOT / "examples/registry.py")["main"](tmp_path, quick=True)
    page = (tmp_path / "registry.html").read_text()
    for section in ("Outcome-blind review", "Rehearsal", "Internal validation of the boosting"):
        assert section in page


@pytest.mark.paper
def test_real_codes(paper_data):
    stays = pd.read_csv(paper_data / "diabetes130.csv.gz", na_values="?", dtype=str)
    stays = stays.drop_duplicates("patient_nbr", ignore_index=True)
    codes = stays[["diag_1", "diag_2", "diag_3"]].stack().dropna().str.split(".").str[0]
    column, names = codes.factorize(sort=True)
    entries = (np.ones(len(codes)), (codes.index.get_level_values(0), column))
    cohort = registry.Cohort.from_matrix(
        sparse.csc_array(entries, shape=(len(stays), len(names))) > 0,
        names,
        age=stays["age"].str.extract(r"(\d+)")[0].astype(int) + 5,
        sex=stays["gender"],
        outcomes={"readmitted": stays["readmitted"] == "<30"},
    )
    with pytest.raises(ValueError, match="Sex 'Unknown/Invalid' has 0 event"):
        registry.fit_lasso(cohort)
    known = stays["gender"] != "Unknown/Invalid"
    train, test = (cohort.subset(known & (stays.index % 2 == half)) for half in (0, 1))
    train = registry.review(train).apply(train)
    assert 100 < train.n_predictors < len(names) / 2
    lasso = registry.fit_lasso(train, n_folds=3, seed=1, n_jobs=1)
    trees = registry.fit_boosting(train, n_trees=30, controls_per_case=2, seed=1, n_jobs=1)
    for model in (lasso, trees):
        result = registry.evaluate(test.outcomes["readmitted"], model.predict(test))
        # Chance is 0.5, with a standard error of 0.005.
        assert result.auc > 0.53
        assert result.ici < 0.01


def test_a_small_evaluations_curves_single_nobody_out():
    risk = np.linspace(0.01, 0.6, 120)
    y = np.random.default_rng(1).random(120) < risk
    result = registry.evaluate(y, risk)
    people_in_each_step = (result.roc.diff().dropna() * [(~y).sum(), y.sum()]).round()
    assert len(people_in_each_step) > 2 and (people_in_each_step >= 5).all(axis=None)
    assert len(result.calibration) < 30
