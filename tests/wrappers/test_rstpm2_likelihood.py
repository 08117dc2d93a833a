"""stpm2 maximises the likelihood that its arguments describe, which is written out here."""

import itertools
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rbridge as rb
from rbridge.rstpm2 import anova, stpm2

OUTCOMES = {
    "right": "Surv(t, event)",
    "delayed": "Surv(entry, t, event)",
    "interval": "Surv(t, upper, kind, type='interval')",
    "exact": "Surv(t, upper, event, type='interval')",
}
DEPENDENCE = {
    "none": {},
    "robust": {"robust": True},
    "clustered": {"robust": True, "cluster": "id"},
    "gamma": {"cluster": "id"},
    "normal": {"cluster": "id", "rand_dist": "LogN"},
}
EXTRAS = [(), ("weights",), ("bhazard",), ("offset",), ("weights", "bhazard", "offset")]
SIMPLE = "Surv(t, event) ~ x"


@pytest.fixture(scope="module")
def data():
    random, n = np.random.default_rng(1), 150
    d = pd.DataFrame(
        {
            "id": random.permutation(np.arange(n) % 30),
            "x": random.normal(size=n),
            "o": random.uniform(-0.7, 0.7, n),
            "w": random.integers(1, 3, n),
            "rate": random.uniform(0.01, 0.05, n),
        }
    )
    death = random.exponential(3 / np.exp(d.x / 2 + d.o + random.normal(0, 0.7, 30)[d.id]))
    end = random.uniform(2, 8, n)
    d = d.assign(t=np.minimum(death, end), event=(death < end).astype(int))
    return d.assign(
        entry=d.t * random.uniform(0, 0.4, n) * random.integers(0, 2, n),
        upper=1.5 * d.t,
        kind=d.event * random.integers(1, 4, n),
    )


def log_likelihoods(b, d, outcome, dependence, extras):
    """A Weibull model's, for each row, or for each cluster if there is a frailty."""
    u = np.linspace(-14, 5, 200)[:, None] if dependence in ("gamma", "normal") else np.zeros((1, 1))
    t, kind = d.t.to_numpy(), (d.kind if outcome == "interval" else d.event).to_numpy()
    risk = np.exp(u + (b[0] + b[1] * d.x + ("offset" in extras) * d.o).to_numpy())
    at_t, at_upper, at_entry = (risk * d[x].to_numpy() ** b[2] for x in ("t", "upper", "entry"))
    hazard = b[2] * at_t / t + ("bhazard" in extras) * d.rate.to_numpy()
    later = [np.log(hazard) - at_t, np.log(-np.expm1(-at_t))]
    rows = np.choose(kind, [-at_t, *later, np.log(-np.expm1(at_t - at_upper)) - at_t])
    weights = d.w.to_numpy() if "weights" in extras else 1
    rows, entered = weights * rows, -weights * at_entry * (outcome == "delayed")
    if len(u) == 1:
        return (rows - entered)[0]
    theta, member = np.exp(b[3]), np.eye(30)[d.id]
    density = np.exp((u - np.exp(u)) / theta if dependence == "gamma" else -(u**2) / 2 / theta)
    return np.log(
        (density * np.exp(rows @ member)).sum(0) / (density * np.exp(entered @ member)).sum(0)
    )


def derivatives(function, at, step=1e-4):
    return np.array(
        [(function(at + h) - function(at - h)) / (2 * step) for h in step * np.eye(len(at))]
    )


def is_refused(outcome, dependence, extras):
    if outcome == "interval" and ("bhazard" in extras or dependence in ("gamma", "normal")):
        return True
    if dependence == "normal":
        return outcome == "delayed" or "offset" in extras
    return dependence == "gamma" and bool(extras)


CASES = [
    case
    for case in itertools.product(OUTCOMES, DEPENDENCE, EXTRAS)
    # Where all the extras work together, each alone is tried once.
    if len(case[2]) != 1 or case[1] not in ("robust", "clustered")
]


@pytest.mark.parametrize(("outcome", "dependence", "extras"), CASES, ids=str)
def test_is_the_maximum_of_the_stated_likelihood_or_is_refused(outcome, dependence, extras, data):
    def fit():
        formula = f"{OUTCOMES[outcome]} ~ x" + " + offset(o)" * ("offset" in extras)
        columns = {"weights": "w", "bhazard": "rate"}
        given = {name: columns[name] for name in extras if name in columns}
        return stpm2(formula, data, smooth_formula="~ log(t)", **given, **DEPENDENCE[dependence])

    if is_refused(outcome, dependence, extras):
        with pytest.raises(ValueError, match="rstpm2 ignores or miscalculates"):
            fit()
        return

    def parts(b):
        return log_likelihoods(b, data, outcome, dependence, extras)

    model = fit()
    b = model.coefficients.estimate.to_numpy()
    assert model.stats.log_likelihood == pytest.approx(parts(b).sum(), abs=0.01)
    scores = derivatives(parts, b)
    covariance = np.linalg.inv(-derivatives(lambda at: derivatives(parts, at).sum(1), b))
    assert np.abs(covariance @ scores.sum(1)).max() < 0.005
    if dependence in ("robust", "clustered"):
        scores = scores @ np.eye(30)[data.id] if dependence == "clustered" else scores
        covariance = covariance @ scores @ scores.T @ covariance
    assert_allclose(model.coefficients.std_error, np.sqrt(np.diag(covariance)), rtol=0.02)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("Surv(t, upper, type='interval2') ~ bhazard(rate)", {}, "bhazard with interval"),
        (f"{SIMPLE} + offset(o)", {"link_type": "AH"}, "an offset with link_type='AH'"),
        (SIMPLE, {"link_type": "AH", "smooth_formula": "~ t"}, "'x' would be left out"),
        (SIMPLE, {"cure": True, "smooth_formula": "~ nsx(log(t), 3)"}, "ignores cure=True"),
        (SIMPLE, {"tvc_formula": "~ offset(o)"}, "offset in the spline formulas"),
        (f"{SIMPLE} + cluster(id)", {"cluster": "w"}, "Give cluster once"),
        (f"{SIMPLE} + bhazard(rate)", {"bhazard": "rate"}, "Give bhazard once"),
        (SIMPLE, {"cluster": "id", "weights": "w", "r_args": {"copula": True}}, "in a copula"),
        (SIMPLE, {"cluster": "id", "robust": True, "r_args": {"frailty": True}}, "with a frailty"),
        ("Surv(entry - 1, t, event) ~ x", {}, "'entry - 1' must not be negative"),
    ],
)
def test_what_rstpm2_would_ignore_is_refused(formula, arguments, message, data):
    with pytest.raises(ValueError, match=message):
        stpm2(formula, data, **arguments)


@pytest.mark.parametrize("arguments", [{}, {"cluster": "id"}, {"link_type": "AH"}])
def test_starting_values_go_by_name(arguments, data):
    formula = f"{SIMPLE} + w"
    expected = stpm2(formula, data, df=2, **arguments).coefficients.estimate
    unnamed = expected.rename(lambda term: term if term == "logtheta" else f"old {term}")
    for init in (expected[::-1], unnamed):
        ours = stpm2(formula, data, df=2, init=init, **arguments).coefficients.estimate
        assert list(ours.index) == list(expected.index)
        assert_allclose(ours, expected, atol=2e-3)


def test_an_interval_models_curve_is_not_conditional_on_the_first_time(data):
    fit = stpm2("Surv(t + 1, upper + 1, kind, type='interval') ~ 1", data, df=1)
    curve = fit.curves.query("source == 'model'")
    assert_allclose(curve.survival, fit.predict(data.head(1), times=curve.time.to_numpy()))


@pytest.mark.parametrize(
    ("smaller", "larger", "message"),
    [
        ({}, {"weights": "w"}, "different weights"),
        ({"bhazard": "rate"}, {"bhazard": np.full(150, 0.01)}, "different background hazards"),
        ({"link_type": "AO", "theta_ao": 1}, {"link_type": "AO", "theta_ao": 2}, "theta_ao"),
        ({"cluster": "id"}, {}, "not nested"),
        ({"cluster": "id"}, {"cluster": np.arange(150) % 30, "df": 4}, "not nested"),
        ({"cluster": "id"}, {"cluster": "id", "rand_dist": "LogN"}, "not nested"),
        ({}, {"cluster": "id", "robust": True}, "does not hold for robust"),
        ({}, {"df": 3}, "not nested"),
        ({"right": "rate"}, {}, "not nested"),
        ({"right": "x + offset(rate)"}, {}, "not nested"),
    ],
)
def test_anova_refuses_unlike_models(smaller, larger, message, data):
    def fit(right, **given):
        return stpm2(f"Surv(t, event) ~ {right}", data, **({"df": 2} | given))

    with pytest.raises(ValueError, match=message):
        anova(fit(**({"right": "x"} | smaller)), fit("x + o + w", **larger))


def test_anova_takes_models_that_are_nested_under_other_names(data):
    fits = [
        stpm2("Surv(t, event) ~ I(2 * x) + offset(o)", data, df=2),
        stpm2("Surv(t, event) ~ poly(x, 2) + o", data, df=4),
        stpm2("Surv(t, event) ~ poly(x, 2) + o", data, df=4, cluster="id"),
    ]
    assert anova(*fits).df.tolist()[1:] == [4, 1] == anova(*fits[::-1]).df.tolist()[:0:-1]


@pytest.mark.parametrize("own_knots", [False, True])
def test_a_file_without_rows_holds_no_event_time(own_knots, data, tmp_path):
    data = data.assign(t=data.t.round(5) + 1.5e-6)
    times = np.sort(data.t[data.event == 1])
    knots = {"knots": [times[40]], "boundary_knots": times[[0, -1]]} if own_knots else {}
    fit = stpm2(SIMPLE, data, **knots)
    fit.save(tmp_path / "whole")
    rb.load(tmp_path / "whole").save(tmp_path / "reduced", include_rows=False)
    reduced = rb.load(tmp_path / "reduced")
    assert_allclose(reduced.eform(), fit.eform())
    with pytest.raises(ValueError, match="per-row"):
        _ = reduced.knots
    with zipfile.ZipFile(tmp_path / "reduced") as file:
        held = b"".join(map(file.read, file.namelist())) + reduced.model_dump_json().encode()
    for time in times[[0, 40, -1]]:
        assert f"{time:.7f}"[:-1].encode() not in held and time.tobytes() not in held
