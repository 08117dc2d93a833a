"""Each of many fits is the single call's, to the bit."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import rbridge as rb
from rbridge.convert import wire
from rbridge.runtime.exchange import intercept
from rbridge.stats import glm, lm
from tests.support import assert_same_bits, dataset, r_values

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")


@pytest.fixture(scope="module")
def data():
    rows = dataset("survival", "gbsg").sample(330, random_state=1)
    rows = rows.assign(
        site=np.resize(["north", "South", "west"], 330),
        stage=rows["grade"].map({1: "low", 2: "mid", 3: "high"}),
        w=rows["nodes"] % 3 + 1,
    ).rename(columns={"size": "size (mm)"})
    rows.loc[rows.index[::17], "age"] = np.nan
    # One site lacks a level.
    return rows.assign(
        stage=rows["stage"].mask((rows["site"] == "west") & (rows["grade"] == 3), "mid")
    )


CASES = {
    "lm": (lm, "rfstime ~ ns(age, 2) + stage + jitter(nodes)", {"weights": "w"}),
    "glm": (glm, "status ~ `size (mm)` + I(stage < 'm')", {"family": "binomial", "offset": "meno"}),
    "gam": (rb.mgcv.gam, "status ~ s(age, k=4) + s(stage, bs='re')", {"method": "REML"}),
    "bam": (rb.mgcv.bam, "nodes ~ s(age, k=4) + stage", {"family": "poisson", "weights": "w"}),
    "gamm": (rb.mgcv.gamm, "rfstime ~ s(age, k=3) + meno", {"random": {"stage": "~1"}}),
    "coxph": (rb.survival.coxph, "Surv(rfstime, status) ~ age + stage", {"cluster": "nodes"}),
    "stpm2": (rb.rstpm2.stpm2, "Surv(rfstime, status) ~ age", {"df": 2, "weights": "w"}),
    "plsr": (rb.pls.plsr, "rfstime ~ age + pgr + er", {"validation": "CV", "jackknife": True}),
    "gbm": (rb.gbm.gbm, "status ~ age + stage", {"n_trees": 3, "cv_folds": 2}),
    "areg_impute": (rb.hmisc.areg_impute, "~ age + nodes", {"n_impute": 1}),
}


def assert_is_the_single_call(fits, key, single):
    if hasattr(single, "coefficients"):
        assert list(fits.coefficients.loc[key].index) == list(single.coefficients.index)
        assert list(fits.coefficients.columns) == list(single.coefficients.columns)
        assert_same_bits(fits.coefficients.loc[key], single.coefficients)
    stats = pd.Series(single.stats.present_fields()).astype(float)
    assert_same_bits(fits.stats.astype("Float64").astype(float).loc[key, stats.index], stats)
    assert fits[key] == single


@pytest.mark.parametrize(("fit", "formula", "arguments"), CASES.values(), ids=CASES)
def test_each_group_is_the_single_call(fit, formula, arguments, data):
    fits = rb.fit_each(fit, formula, data, by="site", seed=4, n_jobs=1, **arguments)
    assert fits.failures.empty
    assert list(fits) == ["South", "north", "west"]
    for site in ("South", "west"):
        single = fit(formula, data[data["site"] == site], seed=4, **arguments)
        if fit is rb.hmisc.areg_impute:
            pd.testing.assert_frame_equal(fits[site].imputed["age"], single.imputed["age"])
        else:
            assert_is_the_single_call(fits, site, single)


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_a_surveys_groups_are_its_subsets(is_calibrated):
    design = rb.survey.Design(dataset("survey", "apiclus1"), ids="dnum", weights="pw")
    if is_calibrated:
        design = design.post_stratify(
            pd.Series({"E": 4421, "H": 755, "M": 1018}).rename_axis("stype")
        )
    design = design.subset("meals > 5")
    fits = rb.fit_each(rb.survey.svyglm, "api00 ~ ell", design, by="awards")
    single = rb.survey.svyglm("api00 ~ ell", design.subset("awards == 'No'"))
    assert_same_bits(fits.coefficients.loc["No"], single.coefficients)
    assert_same_bits(fits["No"].coefficients, single.coefficients)
    assert fits.stats.loc["No", "n_obs"] == single.stats.n_obs


def test_gives_what_lapply_gives_in_r():
    cars = dataset("datasets", "mtcars").sample(frac=1, random_state=1).sort_index()
    fits = rb.fit_each(lm, "mpg ~ .", cars[["mpg", "wt", "am", "vs"]], by=["vs", "am"])
    code = """d <- mtcars[order(rownames(mtcars), method = "radix"), ]
        groups <- split(d, d[c("am", "vs")])
        do.call(rbind, lapply(groups, function(g) coef(summary(lm(mpg ~ wt, g)))))"""
    assert fits.coefficients.index.names == ["vs", "am", "term"]
    assert_same_bits(fits.coefficients.iloc[:, :4], r_values("", {"all": code})["all"])
    assert fits[1.0, 0.0].stats.n_obs == 7


def test_formulas_and_groups_cross_and_arrays_follow_their_rows(data):
    formulas = {"crude": "nodes ~ age", "typo": "nodes ~ agee", "full": "nodes ~ age + stage"}
    given = {"family": "poisson", "weights": data["w"][::-1], "offset": data["meno"].to_numpy()}
    fits = rb.fit_each(glm, formulas, data, by="site", seed=1, **given)
    assert fits.stats.index.names == ["model", "site"]
    assert list(fits.failures.index) == [("typo", site) for site in ("South", "north", "west")]
    assert "no column 'agee'" in fits.failures["cause"].iloc[0]
    north = data[data["site"] == "north"]
    given |= {"weights": north["w"], "offset": north["meno"].to_numpy()}
    assert_is_the_single_call(
        fits, ("full", "north"), glm(formulas["full"], north, seed=1, **given)
    )


def test_a_list_of_formulas_sends_each_column_once(data, monkeypatch, new_workers):
    n_columns, pack = [], wire.Parcel.pack

    def counting(parcel, values):
        pack(parcel, values)
        n_columns.append(parcel.n_long_vectors)

    monkeypatch.setattr(wire.Parcel, "pack", counting)
    formulas = [f"{outcome} ~ age + meno" for outcome in ("pgr", "er", "nodes")]
    fits = rb.fit_each(lm, formulas, data, n_jobs=1, seed=1)
    assert sum(n_columns) == 5
    assert_is_the_single_call(fits, formulas[1], lm(formulas[1], data, seed=1))


def test_failures_warnings_and_missing_groups_are_reported(data):
    data = data.assign(site=data["site"].mask(data["nodes"] > 20))
    data.loc[data["site"] == "north", "stage"] = "low"
    data.loc[data["site"] == "west", "status"] = (data["pgr"] > 30).astype(int)
    with pytest.warns(rb.RWarning) as warned:
        fits = rb.fit_each(glm, "status ~ pgr + stage", data, by="site", family="binomial")
    assert list(fits.failures.index) == ["north"]
    assert "2 or more levels" in fits.failures.loc["north", "cause"]
    assert list(fits.stats["converged"]) == [True, False]
    said = " ".join(str(warning.message) for warning in warned)
    assert "did not converge (in 1 of 3 fits: west)" in said
    assert f"1 of 3 fits failed. See .failures. {(data['nodes'] > 20).sum()} rows are in no" in said
    with pytest.raises(ValueError, match="'stage' has only one level"):
        fits["north"]
    with pytest.raises(KeyError, match="no fit 'east'"):
        fits["east"]


def test_bad_input_is_an_error(data):
    with pytest.raises(ValueError, match="Every fit failed.*no family of R's"):
        rb.fit_each(glm, "status ~ age", data, by="site", family="Binomial")
    with pytest.raises(ValueError, match="no column 'agee'"):
        rb.fit_each(lm, "status ~ agee", data, by="site")
    with pytest.raises(ValueError, match="no column 'sight'. The nearest is 'site'"):
        rb.fit_each(lm, "status ~ age", data, by="sight")
    with pytest.raises(ValueError, match="needs by="):
        rb.fit_each(lm, "status ~ age", data)
    with pytest.raises(TypeError, match="famly"):
        rb.fit_each(glm, "status ~ age", data, by="site", famly="binomial")
    with pytest.raises(TypeError, match="takes a wrapper"):
        rb.fit_each(rb.glmnet.glmnet, "status ~ age", data, by="site")


def test_any_schedule_gives_the_same_result(data, tmp_path):
    def fits(**schedule):
        return rb.fit_each(lm, "pgr ~ jitter(er)", data, by=data["pid"] % 60, seed=2, **schedule)

    serial = fits(n_jobs=1)
    with ThreadPoolExecutor(2) as threads:
        assert fits(executor=threads) == fits(n_jobs=2, checkpoint=tmp_path) == serial

    def only_setup(request, run_in_r):
        assert request.function != "fit_each"
        return run_in_r(request)

    with intercept(only_setup):
        assert fits(checkpoint=tmp_path) == serial


def test_a_saved_result_refits_only_if_trusted(data, tmp_path):
    given = {"weights": "w", "r_args": {"contrasts": {"stage": rb.RCode("contr.sum")}}}
    fits = rb.fit_each(lm, "pgr ~ stage", data.assign(notes=[{1}] * 330), by="site", **given)
    fits.save(tmp_path / "fits.rbridge")
    assert rb.load(tmp_path / "fits.rbridge", trusted=True)["west"] == fits["west"]
    assert pickle.loads(pickle.dumps(fits))["west"] == fits["west"]
    with pytest.raises(ValueError, match="trusted=True"):
        rb.load(tmp_path / "fits.rbridge")["west"]
