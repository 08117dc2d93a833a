import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from scipy import sparse

from rbridge.validation import (
    Tolerance,
    assert_matches,
    compare,
    monte_carlo,
    printed,
    seed_spread,
)

TERMS = pd.Series([-1.5, 0.031, 2.25, 0.8, -0.44], ["(Intercept)", "age", "gB", "gC", "x"])
TABLE = pd.DataFrame({"estimate": TERMS, "std_error": TERMS.abs() / 10})
GRID = np.arange(1.0, 7.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("reference", "candidate", "n"),
    [
        (TERMS, TERMS[::-1], 5),
        (TERMS, TERMS[::-1].to_dict(), 5),
        (TERMS.to_dict(), TERMS[::-1], 5),
        (TERMS, TERMS.to_numpy(), 5),
        (TERMS.tolist(), TERMS, 5),
        (TERMS, TERMS.astype("Float64"), 5),
        (TERMS, pl.Series(TERMS.to_numpy()), 5),
        (TABLE, TABLE.iloc[::-1, ::-1], 10),
        (TABLE, TABLE.to_numpy(), 10),
        (TABLE.to_numpy(), TABLE, 10),
        (TABLE, dict(TABLE.items()), 10),
        (TABLE.reset_index(drop=True), pl.from_pandas(TABLE), 10),
        (GRID, sparse.csr_array(GRID), 6),
        (sparse.eye(10**6), sparse.eye(10**6, format="csc"), 10**6),
        (2.5, np.array([2.5]), 1),
        (0.25, Decimal("0.25"), 1),
        ([1.0, np.nan, np.inf], pd.Series([1, None, np.inf], dtype="Float64"), 2),
        (
            {"b": TERMS, "s": {"aic": 3, "link": "log"}},
            {"s": {"link": "log", "aic": 3.0}, "b": TERMS},
            7,
        ),
        (pd.Series([1, 2], ["a", "a"]), pd.Series([1, 2], ["a", "a"]), 2),
        (pd.Series(["a", None], dtype="category"), ["a", None], 1),
        ([dt.date(2020, 1, 1)], [dt.date(2020, 1, 1)], 1),
    ],
)
def test_equal_values_pass_in_any_container(reference, candidate, n):
    report = compare(reference, candidate, "exact")
    assert report.passed and report.n_compared == n, report


@pytest.mark.parametrize(
    ("reference", "candidate", "said"),
    [
        (TERMS, TERMS.drop("age"), "lacks the label 'age'"),
        (TERMS.drop("age"), TERMS, "extra label 'age'"),
        (TERMS, TERMS.rename({"age": "Age"}), "rename={'Age': 'age'}"),
        (TABLE, TABLE[["estimate"]], "lacks the column 'std_error'"),
        (TABLE, TABLE.drop("x"), "lacks the row 'x'"),
        ({"a": GRID, "b": GRID}, {"a": GRID}, "lacks the key 'b'"),
        (TERMS, TERMS.reset_index(drop=True), "extra labels 0, 1"),
        (TERMS, TERMS.to_numpy()[:, None], "shape (5, 1)"),
        (TABLE, TERMS, "a Series of shape (5,)"),
        (GRID, GRID.T, "transposed"),
        ([1.0, 1.0], 1.0, "a single value"),
        ({"a": GRID}, GRID, "a mapping"),
        (TERMS, TERMS.mask(TERMS > 2), "only the candidate is missing"),
        ([np.nan, 1.0], [0.0, 1.0], "only the reference is missing"),
        ([1.0, 2.0], np.ma.array([1.0, 2.0], mask=[0, 1]), "only the candidate is missing"),
        (1.0, None, "only the candidate is missing"),
        ([np.inf, 1.0], [-np.inf, 1.0], "1 of 2 values"),
        ([np.inf, 1.0], [1e308, 1.0], "1 of 2 values"),
        ([1.5, "a"], [1.5, "b"], "'b'"),
        (1.5, "1.5", "'1.5'"),
        ("1.5", 1.5, 'tolerance="printed"'),
        (1 + 1j, 1 + 2j, "1 of 1 value"),
        (pd.Series([1, 2], ["a", "a"]), pd.Series([1], ["a"]), "repeats the label 'a'"),
        ([], [], "nothing to compare"),
        ({}, {}, "nothing to compare"),
        (TABLE[:0], TABLE[:0], "nothing to compare"),
        ([np.nan], [np.nan], "nothing to compare"),
        (None, None, "nothing to compare"),
    ],
)
def test_whatever_does_not_pair_fails_at_any_tolerance(reference, candidate, said):
    report = compare(reference, candidate, Tolerance(relative=10, absolute=1e9))
    assert not report.passed and not report
    assert said in str(report)
    assert "FAILED" in report._repr_html_()


@pytest.mark.parametrize(
    ("in_r", "in_python"),
    [
        ("(Intercept)", "Intercept"),
        ("(Intercept)", "const"),
        ("gB", "g[T.B]"),
        ("gB", "g[B]"),
        ("gB", "C(g, Treatment('A'))[T.B]"),
        ("factor(g)2", "C(g)[T.2.0]"),
        ('relevel(factor(g), ref = "C")B', "C(g, contr.treatment(base='C'))[T.B]"),
        ("sickTRUE", "sick[T.True]"),
        ("x:gB", "g[T.B]:x"),
        ("band(0, 2]:hC", "band[T.(0, 2]]:h[T.C]"),
        ("log(x + 1)", "np.log(x+1)"),
        ("I(x^2)", "I(x ** 2)"),
        ("`my x`", 'Q("my x")'),
        ("poly(x, 2)1", "poly(x, 2)[1]"),
        (("Female", "gB"), ("Female", "g[T.B]")),
    ],
)
def test_spellings_of_one_term_pair(in_r, in_python):
    assert compare({in_r: 1.0, "z": 2.0}, {"z": 2.0, in_python: 1.0})


@pytest.mark.parametrize(
    ("in_r", "in_python"),
    [(["gB"], ["g[T.b]"]), (["x"], ["np.log(x)"]), (["g11", "z"], ["g[T.11]", "g1[T.1]"])],
)
def test_other_or_ambiguous_terms_do_not_pair(in_r, in_python):
    report = compare(pd.Series(1.0, in_r), pd.Series(1.0, in_python))
    assert report.problems and report.n_compared == 0


def test_rename_reaches_rows_columns_and_keys():
    theirs = {"fit": TABLE.rename(index={"age": "years"}, columns={"estimate": "coef"})}
    rename = {"years": "age", "coef": "estimate", "fit": "table"}
    assert compare({"table": TABLE}, theirs, rename=rename).n_compared == 10
    assert not compare(TERMS, TERMS, rename={"gB": "gC"})


@pytest.mark.parametrize(
    ("tolerance", "within", "outside"),
    [
        ("exact", 0, 3e-16),
        ("numerical", 9e-7, 1.1e-6),
        ("optimizer", 9e-4, 1.1e-3),
        (0.05, 0.04, 0.06),
    ],
)
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_named_tolerances_are_relative_in_any_unit(tolerance, within, outside, unit):
    assert compare(TERMS * unit, TERMS * unit * (1 + within), tolerance)
    assert compare(TERMS * unit, TERMS * unit * (1 + outside), tolerance).n_failed == 5


def test_rounding_around_zero_passes_but_a_wrong_small_coefficient_does_not():
    assert compare([0.0, 1.0, 2.0], [1e-13, 1.0, 2.0])
    assert not compare([2e-6, 1.0, 2.0, 900.0], [2.02e-6, 1.0, 2.0, 900.0])


@pytest.mark.parametrize(
    ("cell", "tolerance", "within", "outside"),
    [
        ("2486.6", "printed", 2486.649, 2486.66),
        ("0.120", "printed", 0.1205, 0.1206),
        ("\N{MINUS SIGN}1,234", "printed", -1234.4, 1234.0),
        ("1.2e-5", "printed", 1.24e-5, 1.26e-5),
        ("<0.001", "printed", 1e-40, 0.002),
        ("> .99", "printed", 1.0, 0.98),
        ("n.s.", "printed", "n.s.", 0.3),
        (0.12, printed(decimals=3), 0.1196, 0.121),
        (1200.0, printed(significant=2), 1249.0, 1251.0),
    ],
)
def test_printed_precision(cell, tolerance, within, outside):
    assert compare({"a": cell}, {"a": within}, tolerance)
    assert not compare({"a": cell}, {"a": outside}, tolerance)


def test_monte_carlo_follows_labels_and_both_errors():
    reference, errors = {"a": 1.0, "b": 1.0}, {"b": 0.001, "a": 0.1}
    assert compare(reference, {"a": 1.4, "b": 1.0}, monte_carlo(errors))
    assert not compare(reference, {"a": 1.0, "b": 1.4}, monte_carlo(errors))
    assert not compare(reference, {"a": 1.4, "b": 1.0}, monte_carlo(errors, {"a": 0, "b": 0}))
    # The two-sided 0.1% point of the normal distribution, for a difference of two draws.
    allowed = compare(0.0, 0.0, monte_carlo(1.0)).to_frame().allowed[0]
    assert allowed == pytest.approx(3.290527 * 2**0.5)


def test_seed_spread_passes_another_draw_and_fails_a_bias():
    def draw(seed):
        return pd.Series(np.random.default_rng(seed).normal(5, np.geomspace(0.01, 1, 200)))

    spread = seed_spread(draw)
    assert all(compare(draw(0), draw(seed), spread) for seed in range(100, 110))
    assert not compare(draw(0), draw(100) + 0.2, spread)
    noisier = compare(draw(0), 5 + (draw(100) - 5) * 2.2, spread)
    assert not noisier and noisier.n_failed == 0 and "mean absolute difference" in str(noisier)
    assert not compare([1.0], [1.001], seed_spread(lambda seed: [1.0]))


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda: compare(1, 1, "loose"), "Use one of"),
        (lambda: compare(1, 1, True), "Use one of"),
        (lambda: compare(1, 1, np.inf), "finite"),
        (lambda: compare(1, 1, np.nan), "finite"),
        (lambda: compare(0.1, 0.1, "printed"), "how many digits"),
        (lambda: compare(1, 1, "monte_carlo"), "needs an MCMC result"),
        (lambda: compare(TERMS, TERMS, monte_carlo(TERMS[1:])), "error lacks the label"),
        (lambda: seed_spread(float, 3), "at least 10"),
        (lambda: compare(object(), 1), "Cannot compare"),
    ],
)
def test_unclear_requests_are_refused(wrong, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        wrong()


@pytest.mark.parametrize(
    ("candidate", "hint"),
    [
        (-TERMS, "the sign is flipped"),
        (TERMS * [1, 1, -1, 1, 1], "in the values that differ, the sign is flipped"),
        (TERMS * 365.25, "the candidate is 365.25 times the reference"),
        (
            TERMS * [1, 2, 2, 2, 2],
            "in the values that differ, the candidate is 2 times the reference",
        ),
        (TERMS - 0.75, "the candidate is the reference minus 0.75"),
        (TERMS * 2 + 1, "the candidate is 2 times the reference plus 1"),
        (np.exp(TERMS), "the candidate is exp() of the reference"),
        (TERMS.to_numpy()[::-1], "the candidate has the same values in another order"),
        (TERMS * [1, 1.01, 1, 1, 1], None),
        (TERMS + np.array([0.1, -0.3, 0.02, 0.5, 0.2]), None),
        (TERMS * 0, "the candidate is zero"),
    ],
)
def test_patterns_are_pointed_out_and_not_invented(candidate, hint):
    assert compare(TERMS, candidate).hints == ((hint,) if hint else ())


def test_report_puts_the_worst_first():
    candidate = TABLE.copy()
    candidate.loc["gB", "estimate"] *= 1.001
    candidate.loc["age", "std_error"] *= 1.01
    with pytest.raises(AssertionError, match="2 of 10 values") as caught:
        assert_matches(TABLE, candidate)
    report = caught.value.report
    table = report.to_frame()
    assert table[["part", "label"]][:2].to_numpy().tolist() == [
        ["std_error", "age"],
        ["estimate", "gB"],
    ]
    assert table.passed.tolist() == [False] * 2 + [True] * 8
    assert table.difference[1] == pytest.approx(0.00225)
    assert report.largest_difference == table.difference[1]
    assert str(report).index("std_error: age") < str(report).index("estimate: gB")
    assert compare(GRID, GRID * [1, 1, 2]).to_frame().label[0] == "[1, 2]"
    assert "0.10000000000000002" in str(compare(0.1, np.nextafter(0.1, 1), "exact"))


@pytest.mark.parametrize("candidate", [[1.0, 2.0], [np.nan, 2.5], [1.0]])
def test_hostile_labels_stay_text_in_html_and_plots(candidate):
    labels = ["<script>x</script>", r"$\oops{$"]
    report = compare(
        pd.Series([1.0, 2.0], labels), dict(zip(labels[::-1], candidate[::-1], strict=False))
    )
    assert "<script>" not in report._repr_html_() and "&lt;script&gt;" in report._repr_html_()
    ax = report.plot()
    ax.figure.canvas.draw()
    assert len(ax.get_yticklabels()) == len(candidate)
    pyplot.close(ax.figure)


def normals(seed):
    return np.random.default_rng(seed).normal(size=500)


@pytest.mark.parametrize("seed", [0, *range(1, 21)])
def test_a_shift_fails_whether_or_not_the_reference_is_among_the_seeds(seed):
    spread = seed_spread(normals)
    assert compare(normals(seed), normals(100), spread)
    assert "the values' mean is" in str(compare(normals(seed), normals(100) + 1, spread))


@pytest.mark.parametrize(
    "wrong",
    [lambda x: x + 0.4, lambda x: 0 * x, lambda x: 0.5 * x, lambda x: 1.4 * x],
    ids=["shifted", "zero", "shrunk", "stretched"],
)
def test_an_error_spread_over_all_values_fails(wrong):
    report = compare(normals(1), wrong(normals(100)), seed_spread(normals))
    assert report.problems and report.n_failed == 0


def test_values_in_another_order_fail_though_noise_hides_each():
    def draw(seed):
        return np.linspace(-2, 2, 500) + normals(seed)

    assert "mean absolute difference" in str(compare(draw(1), draw(100)[::-1], seed_spread(draw)))


def test_a_refit_that_went_astray_does_not_widen_the_limits():
    spread = seed_spread(lambda seed: normals(seed) * (1e6 if seed == 7 else 1))
    report = compare(normals(1), normals(100) + 1, spread)
    assert not report and "seeds [7] are far from the rest" in str(report)
    assert compare(normals(1), normals(100), spread)


def test_skewed_values_raise_few_false_alarms_and_a_bias_is_still_caught():
    rng = np.random.default_rng(1)

    def draw(seed=None):
        return rng.lognormal(0, 0.5, 200)

    spreads = [seed_spread(draw) for _ in range(60)]
    alarms = sum(not compare(draw(), draw(), spread) for spread in spreads for _ in range(5))
    # At 1 in 1,000, three or more of 300 happen once in 280 runs.
    assert alarms <= 2
    assert not any(compare(draw(), draw() + 0.6, spread) for spread in spreads)


def test_whole_numbers_too_large_for_a_double_are_told_apart():
    assert not compare([2**53 + 1], [2**53], "exact")
    assert compare([2**53 + 1], [2**53 + 1], "exact") and compare([2**60], [2.0**60], "exact")
    assert compare([np.inf], [np.inf], "exact")


def test_report_owns_up_to_what_it_passed_over():
    report = compare([1e-14, -0.3, 0.5, np.nan], [1e-11, -0.3, 0.5, np.nan])
    assert report.compared == ("values (3)",)
    assert report.not_compared == ("1 missing on both sides",)
    assert "1 near zero passed" in str(report) and "Tolerance(1e-06, absolute=0)" in str(report)
    assert not compare([1e-14, -0.3, 0.5], [1e-11, -0.3, 0.5], Tolerance(1e-6, absolute=0))
