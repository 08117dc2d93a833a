"""Pooled limits and tests after `impute`, and the limits of the masking study.

Each analysis is a mean or a slope with the usual standard error for a sample of PSUs. It is
computed here, since `rb.survey` would take longer than the imputations, and `pool` pools it.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from rbridge.methods import imputation
from simulations import Row, intervals, mean, power, size

Estimates = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Design:
    """`truths` has None for an estimate of which only the power is wanted."""

    name: str
    draw: Callable[[np.random.Generator], pd.DataFrame]
    model: dict[str, Any]
    analysis: Callable[[pd.DataFrame], Estimates]
    truths: dict[str, float | None]
    n: int


def slope(y: Any, x: Any, psu: Any) -> tuple[float, float]:
    y, x = np.asarray(y, float), np.asarray(x, float)
    x = x - x.mean()
    estimate = x @ y / (x @ x)
    return estimate, _error(x * (y - y.mean() - estimate * x) / (x @ x), psu)


def average(y: Any, psu: Any) -> tuple[float, float]:
    y = np.asarray(y, float)
    return y.mean(), _error((y - y.mean()) / len(y), psu)


def _error(influence: np.ndarray, psu: Any) -> float:
    totals = np.bincount(psu, influence)
    return float(np.sqrt(len(totals) * totals.var(ddof=1)))


def _hide(rows: pd.DataFrame, random: np.random.Generator, n_psus: int) -> pd.DataFrame:
    hidden = random.choice(rows["psu"].max() + 1, n_psus, replace=False)
    return rows.assign(y=rows["y"].mask(rows["psu"].isin(hidden)))


def whole_psus(random: np.random.Generator) -> pd.DataFrame:
    """30 PSUs of 6 people with 40 minutes each."""
    person = np.repeat(range(180), 40)
    psu, x = person // 6, random.normal(size=len(person))
    effects = random.normal(0, 0.3, 30)[psu] + random.normal(0, 1, 180)[person]
    y = 10 + 2 * x + effects + random.normal(0, 2, len(person))
    return _hide(pd.DataFrame({"y": y, "x": x, "person": person, "psu": psu}), random, 8)


def mean_and_share(rows: pd.DataFrame) -> Estimates:
    people = rows.groupby("person")["y"].mean()
    psu = people.index // 6
    return {"mean": average(people, psu), "share of people above 11": average(people > 11, psu)}


def skewed_counts(random: np.random.Generator) -> pd.DataFrame:
    """24 PSUs of 8 people with 10 to 60 rows. PSUs and people multiply the rate, in both sexes."""
    person = np.repeat(range(192), random.integers(10, 61, 192))
    psu, x = person // 8, random.gamma(2, 0.5, len(person))
    rate = 10 * x * random.gamma(25, 1 / 25, 24)[psu] * random.gamma(8, 1 / 8, 192)[person]
    y = random.poisson(rate).astype(float)
    rows = pd.DataFrame({"y": y, "x": x, "person": person, "psu": psu, "sex": person % 2})
    return _hide(rows, random, 7)


def mean_slope_and_sex(rows: pd.DataFrame) -> Estimates:
    y, psu = rows["y"], rows["psu"]
    return {
        "mean": average(y, psu),
        "slope on x": slope(y, rows["x"], psu),
        "no difference of the sexes": slope(y, rows["sex"], psu),
    }


def short_records(random: np.random.Generator) -> pd.DataFrame:
    """300 people with 5 rows. The old more often lack all of them, and any row may be missing."""
    person = np.repeat(range(300), 5)
    age, level = random.normal(size=300), random.exponential(1, 300) - 1
    x = random.normal(size=len(person))
    y = x + (0.5 * age + level)[person] + random.normal(size=len(person))
    outcomes = {"related": 0.2 * level + random.normal(size=300), "noise": random.normal(size=300)}
    lost = (random.random(300) < stats.norm.cdf(0.6 * age - 0.7))[person]
    rows = pd.DataFrame({"age": age, **outcomes}).iloc[person].reset_index(drop=True)
    y[lost | (random.random(len(person)) < 0.1)] = np.nan
    return rows.assign(y=y, x=x, person=person, psu=person)


def outcomes_on_means(rows: pd.DataFrame) -> Estimates:
    people = rows.groupby("person").mean()
    y, psu = people["y"], people["psu"]
    return {
        "mean": average(y, psu),
        "unrelated outcome": slope(people["noise"], y, psu),
        "related outcome": slope(people["related"], y, psu),
    }


def yes_or_no(random: np.random.Generator) -> pd.DataFrame:
    """20 PSUs of 40 rows, and no people."""
    psu, x = np.repeat(range(20), 40), random.normal(size=800)
    y = x + random.normal(0, 0.7, 20)[psu] + random.normal(size=800) > 1
    return _hide(pd.DataFrame({"y": y.astype(float), "x": x, "psu": psu}), random, 6)


def single_rows(random: np.random.Generator) -> pd.DataFrame:
    """400 independent rows, of which 30% are missing."""
    x, z, noise = random.normal(size=(3, 400))
    y = np.where(random.random(400) < 0.3, np.nan, x + noise)
    return pd.DataFrame({"y": y, "x": x, "z": z, "psu": range(400)})


def weak_predictor(random: np.random.Generator) -> pd.DataFrame:
    """200 independent rows, of which 30% are missing. The predictor explains a fifth."""
    x, noise = random.normal(size=(2, 200))
    y = np.where(random.random(200) < 0.3, np.nan, 0.5 * x + noise)
    return pd.DataFrame({"y": y, "x": x, "psu": range(200)})


def _hide_at_random(random: np.random.Generator, y: Any, x: Any, z: Any, by: Any) -> pd.DataFrame:
    """About 30% are missing, and more of them where `by` is high."""
    lost = random.random(len(y)) < special.expit(by - 1)
    return pd.DataFrame({"y": np.where(lost, np.nan, y), "x": x, "z": z, "psu": range(len(y))})


def unequal_spread(random: np.random.Generator) -> pd.DataFrame:
    """500 independent rows. One predictor moves the mean, and the other the spread."""
    x, z, noise = random.normal(size=(3, 500))
    return _hide_at_random(random, 0.3 * x + np.exp(0.6 * z) * noise, x, z, x)


def skewed_target(random: np.random.Generator) -> pd.DataFrame:
    """600 independent rows, in which the predictors multiply a log-normal target."""
    x, z, noise = random.normal(size=(3, 600))
    return _hide_at_random(random, np.exp(0.3 * x + 0.3 * z + 0.5 * noise), x, z, z)


def heavy_tails(random: np.random.Generator) -> pd.DataFrame:
    """400 independent rows with a curved effect, and t noise that is wider in one of two groups."""
    x, z = random.normal(size=400), random.integers(2, size=400)
    y = 0.4 * x + 0.2 * x**2 + (0.5 + z) * random.standard_t(5, 400)
    return _hide_at_random(random, y, x, z, 0.7 * x)


def costs(random: np.random.Generator) -> pd.DataFrame:
    """800 independent rows. A uniform x and a normal z multiply a gamma target."""
    x, z = random.uniform(-1.5, 1.5, 800), random.normal(size=800)
    y = np.exp(0.5 * x + 0.4 * z) * random.gamma(3, 1 / 3, 800)
    return _hide_at_random(random, y, x, z, 0.6 * z + 0.5 * x)


def visits(random: np.random.Generator) -> pd.DataFrame:
    """500 independent counts, of which a third are zero. One group has twice the other's rate."""
    x, z = random.normal(size=500), random.integers(2, size=500)
    y = random.poisson(np.exp(0.4 * x) * (1 + z) * random.gamma(4, 1 / 4, 500))
    return _hide_at_random(random, y, x, z, 0.5 * x + z - 0.5)


def skewed_people(random: np.random.Generator) -> pd.DataFrame:
    """120 people with 5 rows. The predictors and the person multiply a log-normal target."""
    person, (x, z, noise) = np.repeat(range(120), 5), random.normal(size=(3, 600))
    y = np.exp(0.3 * (x + z + random.normal(size=120)[person]) + 0.4 * noise)
    return _hide_at_random(random, y, x, z, z).assign(psu=person)


def costs_in_clinics(random: np.random.Generator) -> pd.DataFrame:
    """The rows of `costs` in 40 clinics, each of which multiplies its costs."""
    rows, clinic = costs(random), np.repeat(range(40), 20)
    return rows.assign(y=rows["y"] * random.gamma(10, 1 / 10, 40)[clinic], psu=clinic)


def long_waits(random: np.random.Generator) -> pd.DataFrame:
    """70 people with 8 rows. The predictors and the person multiply a Weibull target."""
    person, x, z = np.repeat(range(70), 8), random.normal(size=560), random.integers(2, size=560)
    y = np.exp(0.4 * x) * (1 + z) * random.gamma(6, 1 / 6, 70)[person] * random.weibull(2, 560)
    return _hide_at_random(random, y, x, z, 0.8 * x).assign(psu=person)


def _events(
    random: np.random.Generator, person: Any, x: Any, base: float, rise: float, spread: float
) -> Any:
    own = random.normal(0, spread, person.max() + 1)[person]
    return random.random(len(x)) < special.expit(base + rise * x + own)


def _share_and_slope(base: float, rise: float, spread: float) -> tuple[float, float]:
    """The truths of `_events` for a standard normal x, by quadrature and Stein's lemma."""
    nodes, weights = special.roots_hermitenorm(80)
    chances = special.expit(base + np.hypot(rise, spread) * nodes)
    share, steepness = np.average([chances, chances * (1 - chances)], axis=1, weights=weights)
    return share, rise * steepness


def rare_symptom(random: np.random.Generator) -> pd.DataFrame:
    """400 people with 4 rows. People differ much more in their risk than x moves it."""
    person, (x, z) = np.repeat(range(400), 4), random.normal(size=(2, 1600))
    y = _events(random, person, x, *RARE).astype(float)
    return _hide_at_random(random, y, x, z, x).assign(psu=person)


def three_answers(random: np.random.Generator) -> pd.DataFrame:
    """80 people with 10 rows. x makes "perhaps" rarer, and z chooses between the other two."""
    person, (x, z) = np.repeat(range(80), 10), random.normal(size=(2, 800))
    other = np.where(_events(random, person, z, 0, 1, 1.5), "yes", "no")
    y = np.where(_events(random, person, x, *PERHAPS), "perhaps", other)
    rows = _hide_at_random(random, x, x, z, 0.7 * x)
    return rows.assign(y=pd.Series(y, dtype="category").mask(rows["y"].isna()), psu=person)


def share_and_slope(rows: pd.DataFrame) -> Estimates:
    return mean_and_slope(rows.assign(y=rows["y"] == "perhaps"))


def mean_and_slope(rows: pd.DataFrame) -> Estimates:
    return overall_mean(rows) | {"slope on x": slope(rows["y"], rows["x"], rows["psu"])}


def overall_mean(rows: pd.DataFrame) -> Estimates:
    return {"mean": average(rows["y"], rows["psu"])}


def mean_and_noise(rows: pd.DataFrame) -> Estimates:
    return overall_mean(rows) | {"unrelated predictor": slope(rows["y"], rows["z"], rows["psu"])}


PSUS = {"predictors": ["x"], "cluster": "psu"}
PEOPLE = PSUS | {"person": "person"}
ABOVE_11 = float(stats.norm.sf(1, scale=np.sqrt(0.3**2 + 1 + (2**2 + 2**2) / 40)))
NESTED = Design(
    "Whole PSUs",
    whole_psus,
    PEOPLE,
    mean_and_share,
    {"mean": 10, "share of people above 11": ABOVE_11},
    400,
)
ROWS = {"predictors": ["x", "z"]}
SKEWED_MEAN = float(np.exp((0.3**2 + 0.3**2 + 0.5**2) / 2))
COSTS_MEAN = float(np.sinh(0.75) / 0.75 * np.exp(0.08))
# The covariance of x and the target, over the variance of x.
COSTS_SLOPE = COSTS_MEAN * float(1.5 / np.tanh(0.75) - 2) / 0.75
RARE, PERHAPS = (-2.2, -0.4, 2.2), (-0.8, -0.5, 1.0)
VISITS_MEAN = float(1.5 * np.exp(0.08))
WAITS_MEAN = VISITS_MEAN * float(special.gamma(1.5))


def _of_slope(name: str, draw: Any, level: float, rise: float, n: int, **units: str) -> Design:
    return Design(name, draw, ROWS | units, mean_and_slope, {"mean": level, "slope on x": rise}, n)


SLOPES = [
    _of_slope("Unequal spread", unequal_spread, 0, 0.3, 300),
    _of_slope("Skewed target", skewed_target, SKEWED_MEAN, 0.3 * SKEWED_MEAN, 1000),
    _of_slope("Heavy tails", heavy_tails, 0.2, 0.4, 300),
    _of_slope("Costs*", costs, COSTS_MEAN, COSTS_SLOPE, 1000),
    _of_slope("Visits*", visits, VISITS_MEAN, 0.4 * VISITS_MEAN, 1000),
    _of_slope("Skewed people", skewed_people, SKEWED_MEAN, 0.3 * SKEWED_MEAN, 400, person="psu"),
    _of_slope("Costs in clinics*", costs_in_clinics, COSTS_MEAN, COSTS_SLOPE, 400, cluster="psu"),
    _of_slope("Long waits*", long_waits, WAITS_MEAN, 0.4 * WAITS_MEAN, 400, person="psu"),
    _of_slope("Rare symptom", rare_symptom, *_share_and_slope(*RARE), 200, person="psu"),
    replace(
        _of_slope("Three answers*", three_answers, *_share_and_slope(*PERHAPS), 200, person="psu"),
        analysis=share_and_slope,
    ),
]
DESIGNS = [
    *SLOPES,
    NESTED,
    Design("Whole PSUs, without `person`", whole_psus, PSUS, overall_mean, {"mean": 10}, 200),
    Design(
        "Skewed counts by sex*",
        skewed_counts,
        PEOPLE | {"by": "sex"},
        mean_slope_and_sex,
        {"mean": 10, "slope on x": 10, "no difference of the sexes": 0},
        300,
    ),
    Design(
        "Short records*",
        short_records,
        {"predictors": ["x", "age", "related", "noise"], "person": "person"},
        outcomes_on_means,
        {"mean": 0, "unrelated outcome": 0, "related outcome": None},
        300,
    ),
    Design(
        "Yes or no*",
        yes_or_no,
        PSUS,
        overall_mean,
        {"mean": float(stats.norm.sf(1, scale=np.sqrt(2 + 0.7**2)))},
        300,
    ),
    Design(
        "Single rows*",
        single_rows,
        ROWS,
        mean_and_noise,
        {"mean": 0, "unrelated predictor": 0},
        400,
    ),
    Design(
        "One weak predictor", weak_predictor, {"predictors": ["x"]}, overall_mean, {"mean": 0}, 500
    ),
]


def pooled(design: Design, n: int, **options: Any) -> pd.DataFrame:
    """The pooled coefficients, by data set and estimate."""
    tables: list[dict[int, pd.DataFrame]] = [{} for _ in range(5)]
    for seed in range(n):
        rows = design.draw(np.random.default_rng(seed))
        made = imputation.impute(rows, target="y", **design.model, **options, seed=seed, n_jobs=1)
        for own, completed in zip(tables, made, strict=True):
            own[seed] = pd.DataFrame(design.analysis(completed), ["estimate", "std_error"]).T
    fits = [pd.concat(own) for own in tables]
    return imputation.pool(fits, df_complete=rows["psu"].max()).coefficients


def covers(table: pd.DataFrame, truth: Any) -> pd.Series:
    return (table["conf_low"] <= truth) & (truth <= table["conf_high"])


def _limits(design: str, what: str, table: pd.DataFrame, truth: Any) -> list[Row]:
    return intervals(design, what, table["estimate"], table["conf_low"], table["conf_high"], truth)


def _masking(name: str, rows: pd.DataFrame, n: int, **model: Any) -> Iterator[Row]:
    study = partial(imputation.masking_study, rows, **model, n_hidden=8, seed=1, n_jobs=1)
    table = study(n_repeats=n).pooled
    yield from _limits(name, "mean before hiding", table, table[["original"]].to_numpy())
    table = study(n_repeats=max(2, n // 4), random_effects=False).pooled
    yield mean(name, "the same, paper's procedure: coverage", covers(table, table["original"]))


def _real_minutes(folder: Path) -> pd.DataFrame:
    people = pd.read_csv(folder / "nhanes0506_persons.csv")
    minutes = imputation.prepare(pd.read_csv(folder / "nhanes0506_minutes.csv.gz"), people)
    return minutes.query("PAXINTEN > 0").iloc[::20]


def limits_and_tests(design: Design, n: int, **options: Any) -> Iterator[Row]:
    table = pooled(design, n, **options)
    for what, truth in design.truths.items():
        own = table.xs(what, level=1)
        if truth is None:
            yield power(design.name, what, own["p_value"])
            continue
        yield from _limits(design.name, what, own, truth)
        if truth == 0 and what != "mean":
            yield size(design.name, what, own["p_value"])
        elif what == "slope on x":
            yield mean(design.name, f"{what}: estimate of {truth:.3g}", own["estimate"])


def simulate(n: int | None) -> Iterator[Row]:
    for design in DESIGNS:
        yield from limits_and_tests(design, n or design.n)
    slopes = pooled(SLOPES[0], n or 100, tlinear=False).xs("slope on x", level=1)["estimate"]
    yield mean("Unequal spread, `tlinear=False`", "slope on x: estimate of 0.3", slopes)
    table = pooled(NESTED, n or 150, random_effects=False)
    for what, truth in NESTED.truths.items():
        covered = covers(table.xs(what, level=1), truth)
        yield mean("Whole PSUs, paper's procedure", f"{what}: coverage", covered)
    if folder := os.environ.get("RBRIDGE_DATA"):
        yield from _masking(
            "Masking real steps",
            _real_minutes(Path(folder)),
            n or 200,
            target="PAXSTEP",
            predictors=["PAXINTEN", "mean_counts", "RIAGENDR", "RIDAGEYR", "BMXHT"],
            cluster=["SDMVSTRA", "SDMVPSU"],
            person="SEQN",
            counts="PAXINTEN",
        )
