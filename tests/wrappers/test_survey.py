import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rbridge as rb
from rbridge import survey
from rbridge.survey import Design, svyby, svyglm, svymean
from tests.support import HOSTILE_NAMES, assert_same_bits, dataset, reference

NHANES = {"ids": "SDMVPSU", "strata": "SDMVSTRA", "weights": "WTMEC2YR", "nest": True}
SCHOOLS = {"ids": "dnum", "weights": "pw", "fpc": "fpc"}
TYPES = pd.Series({"M": 1018, "E": 4421, "H": 755}).rename_axis("stype")
TARGETS = pd.Series({"No": 1072, "Yes": 5122}).rename_axis("sch.wide")
TOTALS = {"api99": 3914069, "stypeM": 1018, "stypeH": 755, "(Intercept)": 6194}
HALVES = 2 * np.array(
    [[1, 0, 1, 0, 1, 0], [1, 0, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1], [0, 1, 0, 1, 1, 0]]
)


@pytest.fixture(scope="module")
def r():
    return reference("survey")


@pytest.fixture(scope="module")
def d():
    health = Design(dataset("survey", "nhanes"), **NHANES)
    cluster = Design(dataset("survey", "apiclus1"), **SCHOOLS)
    return SimpleNamespace(
        health=health,
        women=health[health.data["RIAGENDR"] == 2],
        cluster=cluster,
        post=cluster.post_stratify(TYPES),
        jackknife=cluster.as_replicates(),
        stages=Design(dataset("survey", "apiclus2"), ids=["dnum", "snum"], fpc="~fpc1 + fpc2"),
        stratified=Design(dataset("survey", "apistrat"), strata="stype", weights="pw", fpc="fpc"),
    )


@pytest.fixture
def schools():
    return dataset("survey", "apiclus1")


def lonely(**options):
    data = dataset("survey", "nhanes").query("SDMVSTRA != 83 or SDMVPSU == 1")
    return svymean("race", Design(data, **NHANES, **options))


def given_replicates(d):
    design = Design.from_replicates(
        dataset("survey", "scd"),
        repweights=HALVES.T,
        weights=np.ones(6),
        type="BRR",
        combined_weights=False,
    )
    return survey.svyratio("alive", "arrests", design)


def cox(d):
    data = dataset("survival", "pbc")
    design = Design(data, strata="edema", weights=1 + (data["age"] > 50))
    return survey.svycoxph("Surv(time, status == 2) ~ log(bili) + protime", design)


def glm_on_calibrated_subset(d):
    with pytest.warns(rb.RWarning, match="zero weight"):
        return svyglm("api00 ~ avg.ed", d.post.subset("awards == 'Yes'"))


CASES = {
    "mean_with_missing": lambda d: svymean(["HI_CHOL", "agecat"], d.health, na_rm=True),
    "mean_of_subset": lambda d: svymean("HI_CHOL", d.women, na_rm=True),
    "total_in_two_stages": lambda d: survey.svytotal("~api.stu + stype", d.stages),
    "ratio": lambda d: survey.svyratio("api.stu", "enroll", d.stratified),
    "quantiles": lambda d: survey.svyquantile(
        ["api00", "api99"], d.cluster, [0.25, 0.5], qrule="hf7"
    ),
    "proportion": lambda d: survey.svyciprop("~I(ell == 0)", d.cluster, method="beta", level=0.9),
    "by_two": lambda d: svyby("HI_CHOL", ["race", "agecat"], d.health, svymean, na_rm=True),
    "by_with_covariance": lambda d: svyby(["api00", "api99"], "stype", d.cluster, covmat=True),
    "by_quantile": lambda d: svyby("api00", "awards", d.stratified, "svyquantile", quantiles=0.5),
    "by_ratio": lambda d: svyby("api.stu", "stype", d.jackknife, "svyratio", denominator="enroll"),
    "post_stratified_subset": lambda d: svymean("api00", d.post[lambda x: x["awards"] == "Yes"]),
    "raked": lambda d: svymean("api00", d.cluster.rake(TYPES, TARGETS)),
    "calibrated_trimmed": lambda d: survey.svytotal(
        "enroll",
        d.cluster.calibrate("~stype + api99", TOTALS, calfun="raking").trim_weights(upper=45),
    ),
    "bootstrap": lambda d: svymean(
        "api00", d.stratified.as_replicates("bootstrap", replicates=20, seed=11)
    ),
    "given_replicates": given_replicates,
    "lonely": lambda d: lonely(lonely_psu="adjust"),
    "logistic": lambda d: svyglm(
        "HI_CHOL ~ agecat + factor(race)", d.women, family="quasibinomial"
    ),
    "linear": lambda d: svyglm("api00 ~ ell + meals + stype", d.stages),
    "poisson": lambda d: svyglm(
        "api.stu ~ ell + offset(log(enroll))", d.stratified, family="quasipoisson"
    ),
    "glm_on_replicates": lambda d: svyglm("api00 ~ ell + mobility", d.jackknife),
    "glm_on_calibrated_subset": glm_on_calibrated_subset,
    "cox": cox,
    "cox_on_calibrated_subset": lambda d: survey.svycoxph(
        "Surv(api00, ell > 9) ~ avg.ed", d.post["meals > 20"]
    ),
}


def assert_matches(table, expected):
    assert list(table.index) == expected["terms"]
    assert_same_bits(table["estimate"], expected["estimate"])
    assert_same_bits(table["std_error"], expected["std_error"])


@pytest.mark.parametrize("case", CASES)
def test_equals_r(case, d, r):
    fit, expected = CASES[case](d), r["cases"][case]
    assert_matches(fit.coefficients, expected)
    assert_same_bits(fit.coefficients[["conf_low", "conf_high"]], expected["limits"])
    if "p_value" in expected:
        assert_same_bits(fit.coefficients["p_value"], expected["p_value"])
        assert_same_bits(fit.covariance, expected["covariance"])


def test_design_effects_limits_and_contrasts(d, r):
    fit = svymean(["api00", "api99"], d.cluster, deff=True)
    assert_same_bits(fit.design_effects, r["design_effects"])
    assert_same_bits(fit.confint(0.9, df=fit.stats.df_design), r["t_limits"])
    assert_matches(fit.contrast({"gain": {"api99": -1, "api00": 1}}), r["gain"])
    assert_matches(fit.contrast({"growth": "api00 / api99"}), r["growth"])
    gap = {"gap": {"E:api00": 1, "H:api00": -1}}
    assert_matches(CASES["by_with_covariance"](d).contrast(gap), r["gap"])


def test_groups_design_effects_are_not_their_upper_limits(d, r):
    fit = svyby("api00", "stype", d.cluster, deff=True)
    assert_same_bits(fit.design_effects, r["group_design_effects"])


def test_variances(d, r):
    fit = survey.svyvar(["api00", "api99"], d.cluster)
    assert_same_bits(fit.coefficients[["estimate", "std_error"]].T, r["variances"])
    assert list(fit.confint().index) == ["api00", "api99"]
    assert list(survey.svyvar("api00", d.jackknife).coefficients.index) == ["api00"]


def test_tables_and_tests(d, r):
    table = survey.svytable(["stype", "awards"], d.cluster, ntotal=100).table
    assert_same_bits(table.loc[r["table"].index, r["table"].columns], r["table"])
    test = survey.svychisq(["stype", "awards"], d.cluster)
    assert_same_bits([test.statistic, test.df, test.df_denominator, test.p_value], r["chisq"])
    test = survey.svyttest("HI_CHOL ~ RIAGENDR", d.health)
    assert_same_bits([test.statistic, test.df, test.p_value], r["t_test"])
    assert test.conf_low < test.estimate < test.conf_high
    assert test.stats.n_dropped == 745
    test = survey.svyranktest("api00 ~ awards", d.cluster)
    assert_same_bits([test.statistic, test.df, test.p_value], r["wilcoxon"])
    test = survey.svyranktest("api00 ~ stype", d.cluster)
    assert test.df == 2
    assert_same_bits(
        [test.statistic, test.p_value], np.hstack([*map(np.ravel, r["kruskal"].values())])
    )


def test_a_level_that_the_subset_lacks_does_not_spoil_the_test(d, r):
    test = survey.svychisq(["stype", "awards"], d.cluster["stype != 'H'"])
    ours = [test.statistic, test.df, test.df_denominator, test.p_value]
    assert_same_bits(ours, r["chisq_of_subset"])
    calibrated = survey.svychisq(["stype", "awards"], d.post["stype != 'H'"])
    assert calibrated.df == pytest.approx(1) and 0 < calibrated.p_value < 1


def test_model_tests_and_predictions(d, r):
    logistic, linear = CASES["logistic"](d), CASES["linear"](d)
    assert_same_bits(logistic.test_terms("agecat"), r["wald"])
    assert_same_bits(linear.test_terms(["ell", "stype"], method="LRT"), r["lrt"])
    assert_same_bits(linear.aic(), r["aic"])
    assert_same_bits(linear.confint(0.9, df=np.inf), r["glm_limits"])
    rows = d.health.data.head()
    assert_same_bits(logistic.predict(rows, type="response"), r["predicted"])
    assert_same_bits(logistic.predict_interval(rows)["std_error"], r["predicted_error"])


def test_predictions_use_the_offset_and_keep_incomplete_rows(d, r):
    rows = d.stratified.data.astype({"ell": float})
    rows.loc[rows.index[1], "ell"] = np.nan
    predicted = CASES["poisson"](d).predict(rows, type="response")
    assert predicted.index.equals(rows.index)
    expected = np.where(rows["ell"].isna(), np.nan, r["fitted_rates"])
    np.testing.assert_allclose(predicted, expected, rtol=1e-13)


def test_a_subset_keeps_the_design(d):
    data = d.health.data
    rare = (data["race"] == 4) & (data["agecat"] == "(59,Inf]")
    kept = svymean("RIAGENDR", d.health[rare]).coefficients
    rebuilt = svymean("RIAGENDR", Design(data[rare], **NHANES, lonely_psu="certainty")).coefficients
    assert kept["estimate"].equals(rebuilt["estimate"])
    assert kept["std_error"].iloc[0] > 1.05 * rebuilt["std_error"].iloc[0]


def test_every_way_to_subset_agrees(d):
    data = d.health.data
    ill = (data["HI_CHOL"].astype("Int64") == 1).sample(frac=1, random_state=1)
    ways = [
        d.women[ill],
        d.women.subset("HI_CHOL == 1"),
        d.women.assign(ill=ill).subset("ill"),
        d.women[(d.women.data["HI_CHOL"] == 1).to_numpy()],
    ]
    expected = data.query("RIAGENDR == 2 and HI_CHOL == 1").index
    assert all(way.data.index.equals(expected) for way in ways)


def test_a_calibrated_subset_shows_only_its_own_rows(d, r, schools):
    assert_same_bits(d.post.weights, r["weights"])
    known = schools["avg.ed"].notna()
    design = d.post[known].assign(years=lambda data: data["avg.ed"] * 4)
    assert design.weights.equals(d.post.weights[known])
    # The missing values lie outside the subset, where R would still answer NA.
    fit = svymean("years", design)
    expected = np.average(schools["avg.ed"][known] * 4, weights=design.weights)
    assert fit.coefficients["estimate"].iloc[0] == pytest.approx(expected, rel=1e-13)
    assert (fit.stats.n_obs, fit.stats.n_dropped) == (known.sum(), 0)
    fit, awarded = glm_on_calibrated_subset(d), schools[schools["awards"] == "Yes"]
    assert fit.fitted_values.isna().equals(awarded["avg.ed"].isna())
    assert fit.stats.n_dropped == awarded["avg.ed"].isna().sum() > 0


def test_a_group_without_values_is_left_out_rather_than_zero(d):
    design = d.cluster.assign(score=lambda data: data["api00"].where(data["stype"] != "H"))
    fit = svyby("score", "stype", design, na_rm=True)
    assert list(fit.table.index) == [("E", "score"), ("M", "score")]
    assert fit.stats.n_dropped == 14


def test_an_aliased_term_is_a_row_of_nan(d):
    fit = svyglm("api00 ~ ell + I(2 * ell) + meals", d.cluster)
    plain = svyglm("api00 ~ ell + meals", d.cluster).coefficients
    assert fit.coefficients.loc["I(2 * ell)"].isna().all()
    pd.testing.assert_frame_equal(fit.coefficients.dropna(), plain)
    assert fit.confint().loc["I(2 * ell)"].isna().all()
    contrast = fit.contrast({"meals": {"meals": 1}})
    assert contrast["std_error"].iloc[0] == pytest.approx(plain.loc["meals", "std_error"])


def test_more_terms_than_the_design_supports(d):
    with pytest.warns(rb.RWarning, match="degrees of freedom"):
        fit = svyglm("api00 ~ poly(ell, 8) + poly(meals, 8)", d.cluster)
    assert fit.coefficients["p_value"].isna().all()
    assert fit.coefficients["std_error"].notna().all()


def test_the_lonely_psu_option_does_not_reach_the_next_design():
    lonely(lonely_psu="adjust")
    with pytest.raises(ValueError, match="83.*only one PSU.*lonely_psu="):
        lonely()


def test_data_as_users_have_it(d, schools):
    expected = svyglm("api00 ~ ell + stype", d.cluster).coefficients
    odd = schools.convert_dtypes().set_axis(["same"] * len(schools))
    odd = odd.assign(dnum=odd["dnum"].map("{:04d}".format), stype=odd["stype"].astype(str))
    columns = {name: odd[name].tolist() for name in ("api00", "ell", "stype", *SCHOOLS.values())}
    for data in (odd.assign(unused=[{}] * len(odd)), pl.DataFrame(columns)):
        fit = svyglm("api00 ~ ell + stype", Design(data, **SCHOOLS))
        pd.testing.assert_frame_equal(fit.coefficients, expected, check_exact=True)


def test_hostile_names_stay_text(d, schools):
    names = dict(zip(("api00", "stype", "dnum", "pw", "fpc", "api99"), HOSTILE_NAMES, strict=True))
    data = schools.rename(columns=names)
    design = Design(data, **{argument: names[name] for argument, name in SCHOOLS.items()})
    design = design.post_stratify(TYPES.rename_axis(names["stype"]))
    fit = svyby([names["api00"], names["api99"]], names["stype"], design, covmat=True)
    assert_same_bits(fit.table, svyby(["api00", "api99"], "stype", d.post).table)
    assert fit.table.index.names[0] == names["stype"]
    assert fit.table.index[0] == ("E", names["api00"])
    assert fit.contrast({"twice": "2 * `E:a b`"})["estimate"].iloc[0] == 2 * fit.table.iloc[0, 0]
    fit.plot().figure.canvas.draw()


def test_a_design_is_its_own_copy(schools):
    design = Design(schools, **SCHOOLS)
    before = svymean("api00", design)
    schools["api00"] = 0
    design.assign(api00=1)
    after = svymean("api00", pickle.loads(pickle.dumps(design)))
    assert after.coefficients.equals(before.coefficients)
    assert after.provenance.data_hash == before.provenance.data_hash
    unclustered = svymean("api00", Design(design.data, weights="pw"))
    assert unclustered.provenance.data_hash != before.provenance.data_hash


def test_designs_and_models_go_to_r_and_back(d, r):
    with rb.Workspace() as workspace:
        workspace["women"] = d.women
        workspace.run(
            "fit <- survey::svyglm(HI_CHOL ~ agecat + factor(race), women, family = quasibinomial)"
        )
        fit, design = survey.from_r(workspace["fit"]), survey.from_r(workspace["women"])
    assert_matches(fit.coefficients, r["cases"]["logistic"])
    assert fit.stats.n_obs + fit.stats.n_dropped == len(design) == len(fit.residuals)
    assert_same_bits(fit.predict(d.health.data.head(), type="response"), r["predicted"])
    mean = svymean("HI_CHOL", design, na_rm=True)
    assert_matches(mean.coefficients, r["cases"]["mean_of_subset"])
    assert_matches(survey.from_r(cox(d)).coefficients, r["cases"]["cox"])


WRONG = {
    "no rows": lambda d, x: Design(x.head(0), **SCHOOLS),
    "no column 'dnumm'.*'dnum'": lambda d, x: Design(x, ids="dnumm"),
    "weights has 3 values.*183 rows": lambda d, x: Design(x, weights=[1, 2, 3]),
    "'pw'.*not negative.*-33": lambda d, x: Design(x.assign(pw=-x["pw"]), **SCHOOLS),
    "'avg.ed'.*missing in 26": lambda d, x: Design(x, weights="avg.ed"),
    "'pw'.*at most 1": lambda d, x: Design(x, probs="pw"),
    "'stype'.*must be numbers": lambda d, x: Design(x, weights="stype"),
    "nest=True": lambda d, x: Design(d.health.data, **NHANES | {"nest": None}),
    "no argument 'fcp'.*'fpc'": lambda d, x: Design(x, weights="pw", r_args={"fcp": 1}),
    "subset has no rows": lambda d, x: d.cluster[x["api00"] < 0],
    "True or False": lambda d, x: d.cluster[x["api00"]],
    "must be an rb.survey.Design": lambda d, x: svymean("api00", x),
    "'HI_CHOL' is missing in 745.*na_rm": lambda d, x: svymean("HI_CHOL", d.health),
    "no argument 'narm'": lambda d, x: svymean("api00", d.cluster, r_args={"narm": True}),
    "no argument 'qrul'": lambda d, x: svyby("api00", "stype", d.cluster, r_args={"qrul": "hf7"}),
    "between 0 and 1": lambda d, x: survey.svyquantile("api00", d.cluster, [50]),
    "'stype' is text": lambda d, x: survey.svyquantile("stype", d.cluster, 0.5),
    "one binary variable": lambda d, x: survey.svyciprop("ell", d.cluster),
    "named 'weights'": lambda d, x: survey.svytable("weights", d.cluster.assign(weights=1)),
    "go together": lambda d, x: svyby("api00", "stype", d.cluster, "svyratio"),
    "pool two different groups": lambda d, x: svyby(
        "api00",
        ["a", "b"],
        d.cluster.assign(a=np.resize([1, 1.5], 183), b=np.resize([5.5, 5], 183)),
    ),
    "covmat=True": lambda d, x: svyby("api00", "stype", d.cluster).contrast({"a": "E - H"}),
    "no term 'api0'": lambda d, x: svymean("api00", d.cluster).contrast({"a": {"api0": 1}}),
    "must be binary": lambda d, x: svyglm("stype ~ ell", d.cluster, family="quasibinomial"),
    "cannot use '.'": lambda d, x: svyglm("api00 ~ .", d.cluster),
    "level 'X'": lambda d, x: CASES["linear"](d).predict(x.assign(stype="X")),
    "no term 'mobility'": lambda d, x: CASES["linear"](d).test_terms("~ell + mobility"),
    "'H'.*no population count": lambda d, x: d.cluster.post_stratify(TYPES.drop("H")),
    "needs totals for": lambda d, x: d.cluster.calibrate("stype", {"stypeH": 755}),
    "Trimming would give weight": lambda d, x: d.post["ell > 9"].trim_weights(upper=40),
    "as_replicates first": lambda d, x: d.post.as_replicates(),
    "Expected a survey design": lambda d, x: survey.from_r(rb.stats.lm("api00 ~ ell", x)),
}


@pytest.mark.parametrize("cause", WRONG)
def test_wrong_input_names_its_cause(cause, d, schools):
    with pytest.raises((ValueError, TypeError), match=cause):
        WRONG[cause](d, schools)
