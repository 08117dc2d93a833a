"""The search, on the forms that data and ports really have."""

import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import special

import rbridge as rb
from rbridge.validation import compare, find_differences
from rbridge.validation.refits import Option
from rbridge.validation.searching.explaining import matches
from rbridge.validation.searching.layout import Layout
from rbridge.validation.searching.snippets import r_snippet
from rbridge.validation.searching.trials import Bench
from rbridge.validation.tolerances import NUMERICAL, OPTIMIZER
from tests.support import rscript

RNG = np.random.default_rng(3)
X = RNG.normal(10, 3, 21)
TIMES = pd.DataFrame({"t": RNG.exponential(5, 30), "e": [1, 1, 0] * 10, "x": RNG.normal(size=30)})


def r_mean(x):
    return rb.call("base::mean", x)


def cox(d):
    return rb.survival.coxph("Surv(t, e) ~ x", d)


def breslow(d):
    d = d.dropna()
    return smf.phreg("t ~ x", d, status=d["e"].to_numpy()).fit()


def inputs_for(example, **options):
    """Both sides agree on everything, so R is not needed to see what the search makes."""
    seen = []

    def side(data):
        frame = data.to_pandas() if isinstance(data, pl.DataFrame) else pd.DataFrame(data)
        return {name: frame[name].count() for name in example.columns}

    found = find_differences(side, lambda data: seen.append(data) or side(data), example, **options)
    assert found.passed
    return seen, found


@pytest.fixture(scope="module")
def ties():
    return find_differences(cox, breslow, TIMES, tolerance="optimizer", budget=10)


def test_ties_are_named_shrunk_and_explained(ties):
    (found,) = ties.differences
    assert not ties and re.fullmatch("tied values in t", found.cause)
    assert found.hints[0] == "matches with `ties='breslow'` in survival::coxph"
    assert len(found.data) <= 6 and found.data["t"].duplicated().any()
    assert found.data.equals(found.data.round(2)) and not found.report.passed


def test_the_reports_scripts_give_each_sides_number_without_rbridge(ties, tmp_path):
    (found,) = ties.differences
    text = ties.report(tmp_path / "report.md")
    assert text == (tmp_path / "report.md").read_text() and "statsmodels 0." in text
    blocks = dict(re.findall(r"```(\w+)\n(.*?)\n```", text, re.DOTALL))
    assert "rbridge" not in blocks["r"] + blocks["python"]
    (tmp_path / "r.R").write_text(
        blocks["r"] + "\ncat('\\n', sprintf('%.12f', sqrt(vcov(result))))"
    )
    in_r = float(rscript(tmp_path / "r.R").split()[-1])
    assert in_r == pytest.approx(found.reference.coefficients.loc["x", "std_error"], abs=1e-11)
    namespace = {}
    exec(blocks["python"], namespace)
    assert namespace["result"].bse == found.candidate.bse != pytest.approx(in_r, rel=1e-3)


def test_scripts_for_a_lambda_a_chain_of_calls_and_odd_names(tmp_path):
    name, shift = "`); stop('run') #\\", 0.5

    def in_r(d, centre):
        return rb.call("stats::t.test", d[name], mu=centre)["stderr"]

    example = {"d": pd.DataFrame({name: X}), "centre": 2.0}
    found = find_differences(in_r, lambda d, centre: np.std(d[name]) + shift, example, budget=1)
    (one,) = found.differences
    (tmp_path / "r.R").write_text(one.r_code)
    assert float(rscript(tmp_path / "r.R").split()[-1]) == pytest.approx(one.reference)
    printed = subprocess.check_output([sys.executable, "-c", one.python_code])
    assert float(printed) == one.candidate and one.cause is None and one.in_example


def test_inputs_stay_valid_by_the_example():
    entry = RNG.uniform(1, 5, 30)
    example = TIMES.assign(
        entry=entry,
        t=entry + TIMES["t"],
        p=RNG.random(30),
        n=RNG.permutation(30),
        w=1,
        g=pd.Categorical(list("abc") * 10),
        day=pd.date_range("2020-01-01", periods=30),
        own=RNG.normal(size=30),
    )
    seen, found = inputs_for(example, fixed=["own"], budget=120)
    assert (found.roles["w"], found.roles["p"], found.roles["e"]) == ("weight", "share", "code")
    every = pd.concat(seen)
    assert not (every["entry"] >= every["t"]).any() and every["entry"].min() > 0
    assert set(every["e"].dropna()) == {0, 1} and set(every["g"].dropna()) == set("abc")
    assert (every["p"].min(), every["p"].max(), every["w"].min()) == (0, 1, 0)
    assert not (every["n"].dropna() % 1).any() and (every["w"].dropna() % 1).any()
    assert set(every["own"]) == set(example["own"]) and set(every["day"]) == set(example["day"])
    assert any(d["entry"].isin(d["t"]).any() for d in seen)


def test_a_seed_gives_the_same_inputs_and_polars_stays_polars():
    example = pl.from_pandas(TIMES)
    first, again, other = (inputs_for(example, seed=seed, budget=8)[0] for seed in (1, 1, 2))
    assert all(map(pl.DataFrame.equals, first, again)) and len(first) == 8
    assert not all(map(pl.DataFrame.equals, first, other))


def test_weights_are_told_by_experiment_and_not_by_name():
    data = pd.DataFrame({"y": X, "wt": X**2, "k": RNG.uniform(1, 2, 21), "note": "a", "id": X})

    def in_r(d):
        return rb.stats.lm("y ~ wt", d, weights="k")

    def port(d):
        return smf.wls("y ~ wt", d, weights=d["k"]).fit()

    roles = find_differences(in_r, port, data, budget=1).roles
    assert roles == {"y": "measure", "wt": "measure", "k": "weight", "note": "unused"}


@pytest.mark.parametrize(
    "example", [X, X.tolist(), pd.Series(X, np.arange(21) + 5), {"x": X}, (X,), X.reshape(7, 3)]
)
def test_a_port_that_warns_prints_and_changes_its_input(example, capsys):
    def port(x):
        print("working")
        warnings.warn("careful", stacklevel=1)
        mean = np.nanmean(x)
        x[:] = x[::-1]
        return mean

    before = repr(example)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        (found,) = find_differences(r_mean, port, example, budget=3).differences
    assert found.cause.startswith("missing values in x") and found.kind == "missing"
    assert "the port warned: careful" in found.hints and capsys.readouterr().out == ""
    assert repr(example) == before and isinstance(
        found.data, np.ndarray if isinstance(example, tuple) else type(example)
    )


def test_an_error_is_a_finding_only_where_r_answers():
    def strict(x):
        return np.mean(np.asarray_chkfinite(x))

    without_answer = find_differences(r_mean, strict, X, budget=3)
    assert without_answer.passed and without_answer.set_aside == {"R refused": 1}
    (found,) = find_differences(
        lambda x: rb.call("mean", x, na_rm=True), strict, X, budget=3
    ).differences
    assert (found.kind, type(found.error), found.n_rows) == ("raises", ValueError, 2)


def test_rounding_noise_is_no_alarm():
    """R's residual sum is noise, on which no port can agree."""

    def in_r(x):
        return {"mean": r_mean(x), "rest": rb.call("sum", x - r_mean(x))}

    def port(x):
        return {"mean": np.mean(x), "rest": np.sum(x[::-1] - np.mean(x))}

    found = find_differences(in_r, port, X, tolerance=rb.validation.Tolerance(1e-6, 0), budget=25)
    assert not found.differences and found.set_aside["R's answer was unstable"] > 5


def test_two_causes_in_the_example_are_told_apart():
    def port(x):
        # The default sort orders ties by the kind of processor.
        return np.argsort(np.argsort(np.nan_to_num(x, nan=-1), kind="stable")) + 1

    example = np.r_[X, X[:3], np.nan]
    found = find_differences(lambda x: rb.call("rank", x), port, example, budget=10)
    assert {one.cause for one in found.differences} == {"missing values in x", "tied values in x"}
    assert all(one.in_example and one.n_rows <= 3 for one in found.differences), str(found)
    assert found.n_agreed > 0


def test_single_numbers_are_varied_where_nothing_has_rows():
    def in_r(q, df):
        return rb.call("pchisq", q, df, lower_tail=False)

    def port(q, df):
        assert isinstance(df, int) and df > 0
        return 1 - special.chdtr(df, q)

    (found,) = find_differences(in_r, port, {"q": 2.5, "df": 4}, budget=12).differences
    assert found.cause == "a larger value of q" and found.data["q"] > 50


def test_a_change_of_ones_own_is_a_cause():
    def infinite(x, rng):
        x[rng.integers(len(x))] = np.inf
        return x

    def port(x):
        return np.mean(x[~np.isinf(x)])

    (found,) = find_differences(
        r_mean, port, X, changes={"infinity": infinite}, budget=2
    ).differences
    assert found.cause == "infinity" and np.isinf(found.data).sum() == 1 and found.n_rows <= 3


def test_separation_of_which_r_does_not_warn_is_set_aside_in_any_unit():
    def in_r(d):
        return rb.stats.glm("y ~ x", d, family="binomial")

    def stops_sooner(d):
        return rb.stats.glm("y ~ x", d, family="binomial", r_args={"epsilon": 1e-6}).coefficients

    data = pd.DataFrame({"x": [-10.0, 8.0], "y": [0, 1]})
    assert not compare(in_r(data), stops_sooner(data), "optimizer", refit=False)
    layout = Layout(data, [])
    assert Bench(in_r, stops_sooner, layout, OPTIMIZER, None).run(layout.example).set_aside


@pytest.mark.parametrize(
    ("in_r", "example", "options", "message"),
    [
        (r_mean, "3", {}, "must be a frame"),
        (r_mean, X, {"fixed": ["y"]}, "example lacks"),
        (r_mean, X, {"budget": 0}, "budget must be"),
        (r_mean, X, {"tolerance": "printed"}, "holds for any input"),
        (lambda x: rb.call("t.test", x), X, {}, "returned an R object"),
        (lambda x: rb.call("jitter", x, amount=1), X, {}, "give it a seed"),
    ],
)
def test_what_cannot_be_searched_is_refused(in_r, example, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        find_differences(in_r, np.mean, example, **options)


def test_an_input_that_r_cannot_finish_is_set_aside(monkeypatch, new_workers):
    def slow_on_gaps(x):
        rb.call("base::Sys.sleep", 60 * bool(np.isnan(x).any()))
        return r_mean(x)

    monkeypatch.setattr("rbridge.validation.searching.finding._LEAST_SECONDS", 2.0)
    monkeypatch.setattr("rbridge.validation.searching.finding._SLOWER", 0)
    found = find_differences(slow_on_gaps, np.mean, X, budget=3)
    assert found.passed and dict(found.set_aside) == {"R took too long": 1}


def test_a_feature_that_only_brings_a_known_cause_is_not_another_difference():
    def distinct(x, y):
        return [len(set(one[~np.isnan(one)])) for one in (x, y)]

    def present(x, y):
        return [int((~np.isnan(one)).sum()) for one in (x, y)]

    found = find_differences(distinct, present, (X[:8], X[8:15]), budget=40)
    (ties,) = found.differences
    assert ties.cause.startswith("tied values") and "repeated rows" in ties.also


def test_shrinking_brings_no_known_cause_into_another_difference():
    def port(x, y):
        return float(np.isin(x, y).any() or len(x) > 30)

    found = find_differences(lambda x, y: 0.0, port, (X[:8], X[8:15]), budget=40)
    (many,) = (one for one in found.differences if one.cause == "many rows")
    assert len(many.data[0]) == 31 and not np.isin(*many.data).any()


def test_a_port_that_draws_random_numbers_is_said_to(ties):
    draws = np.random.default_rng(0)
    (found,) = find_differences(np.sum, lambda x: draws.random(), X[:4], budget=1).differences
    assert "need a seed" in found.hints[0] and "seed" not in str(ties.differences[0].hints)


def test_an_option_that_only_drops_the_differing_part_is_no_match():
    # Without its x, MASS::rlm has no standard errors.
    def in_r(d):
        return rb.fit("MASS::rlm", "t ~ x", d)

    data = TIMES[["t", "x"]][:6]
    fit, bench = in_r(data), Bench(in_r, None, Layout(data, ["d"]), NUMERICAL, {})
    wrong = fit.coefficients[["estimate", "std_error"]] * [1, 1.1]
    bench.port = lambda _: dict(wrong)
    trial = bench.run(bench.layout.example)
    assert not matches(bench, Option("MASS::rlm", "x.ret", False), trial, trial.symptom)
    assert not any("matches with" in hint for hint in compare(fit, dict(wrong)).hints)
    assert "summary(fit)" in r_snippet(trial.r.exchanges)
