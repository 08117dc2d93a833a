"""The two-part method's limits and tests: those of a fit, of groups, and of the search.

Designs marked * played no part in choosing the method's constants.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from rbridge.methods import two_part
from simulations import Row, intervals, mean, power, size

PARTS = ("probability", "positive")
QUANTITIES = ("probability", "conditional_mean", "mean")
AGES = np.arange(30.0, 80, 4)
# Each part's coefficients of `female` and `severity`.
COEFFICIENTS = np.array([[-0.5, 0.6], [-0.3, 0.3]])
REPLICATES, NULL_DRAWS, MOST_BOOTSTRAPPED = 30, 99, 100
# Of so many, the second from each end leaves out 2.5%.
BEND_REPLICATES = 79
Curve = Callable[[Any], Any]
Generator = np.random.Generator


def flat(age: Any) -> Any:
    return 0 * age


def corners(age: Any) -> Any:
    return -0.08 * (np.minimum(age - 42, 0) + np.maximum(age - 66, 0))


def falling(age: Any) -> Any:
    return -0.02 * (age - 55)


def people(rng: Generator, n: int, rows: int = 1) -> pd.DataFrame:
    """Whole ages, with `rows` rows for each person."""
    each = {"age": rng.integers(30, 81, n), "female": rng.integers(2, size=n), "unit": range(n)}
    # The grid starts at 30, and has to lie within the data.
    each["age"][0] = 30
    frame = pd.DataFrame({name: np.repeat(values, rows) for name, values in each.items()})
    return frame.assign(severity=rng.normal(size=len(frame)))


def skewed(rng: Generator, n: int) -> pd.DataFrame:
    """Continuous ages, of which few are high, and severity that rises with age."""
    frame = people(rng, n).assign(age=27 + 58 * rng.beta(1.3, 2, n))
    return frame.assign(severity=frame["severity"] + (frame["age"] - 50) / 25)


def clinics(rng: Generator, n: int) -> pd.DataFrame:
    """Clinics of 10 to 70 patients, whose ages differ from clinic to clinic."""
    unit = np.repeat(np.arange(n), rng.integers(10, 71, n))
    rank = ndtr(0.6 * rng.normal(size=n)[unit] + 0.8 * rng.normal(size=len(unit)))
    return people(rng, len(unit)).assign(unit=unit, age=np.floor(30 + 51 * rank))


@dataclass(frozen=True)
class Design:
    """`shared` is the share of each part's noise that is common to a unit."""

    name: str
    frame: Callable[[Generator], pd.DataFrame]
    curves: tuple[Curve, Curve]
    shared: float = 0
    options: dict[str, Any] = field(default_factory=dict)

    def predictors(self, frame: pd.DataFrame, age: Any) -> tuple[np.ndarray, np.ndarray]:
        """The chance of a positive outcome, and the mean of its transformation."""
        first, second = (frame[["female", "severity"]].to_numpy() @ COEFFICIENTS.T).T
        inverse = ndtr if self.options.get("link") == "probit" else expit
        return inverse(0.5 + first + self.curves[0](age)), 5 + second + self.curves[1](age)

    def draw(self, rng: Generator) -> pd.DataFrame:
        frame = self.frame(rng)
        chance, amount = self.predictors(frame, frame["age"].to_numpy())
        noise = self.shared**0.5 * rng.normal(size=(2, len(frame)))[:, frame["unit"]]
        noise += (1 - self.shared) ** 0.5 * rng.normal(size=noise.shape)
        back = np.square if self.options.get("transform") == "sqrt" else np.exp
        return frame.assign(score=(ndtr(noise[0]) < chance) * back(amount + noise[1]))

    def truth(self) -> np.ndarray:
        """The recycled predictions by age, and then for men and for women, in a large sample."""
        rng = np.random.default_rng(0)
        frame = pd.concat([self.frame(rng) for _ in range(200)])
        ages = frame["age"].to_numpy()
        positives = self.predictors(frame, ages)[0]
        settings = [(frame, age) for age in AGES] + [(frame.assign(female=f), ages) for f in (0, 1)]
        table = []
        for chance, eta in (self.predictors(*one) for one in settings):
            amount = eta**2 + 1 if self.options.get("transform") == "sqrt" else np.exp(eta + 0.5)
            means = chance.mean(), np.average(amount, weights=positives), (chance * amount).mean()
            table.append(means)
        return np.array(table)

    def fit(self, data: pd.DataFrame, seed: int, **options: Any) -> two_part.TwoPart:
        model = {"outcome": "score", "risk_factor": "age", "covariates": ["female", "severity"]}
        options |= self.options | ({"cluster": "unit"} if self.shared else {})
        return two_part.fit(data, **model, grid=AGES, seed=seed, n_jobs=1, **options)


CORNERS = Design("1,000 rows, corners", lambda rng: people(rng, 1000), (falling, corners))
FAINT = Design(
    "1,000 rows, faint corners", CORNERS.frame, (falling, lambda age: 0.4 * corners(age))
)
REPEATS = Design("200 people x 5, no effect", lambda rng: people(rng, 200, 5), (flat, flat), 0.6)
WAVE = Design(
    "800 skewed ages, wave*",
    lambda rng: skewed(rng, 800),
    (flat, lambda age: 0.4 * np.sin((age - 30) / 7)),
    options={"link": "probit", "transform": "sqrt"},
)
CLINICS = Design(
    "30 clinics, ceiling*",
    lambda rng: clinics(rng, 30),
    (flat, lambda age: -np.exp((30 - age) / 10)),
    0.1,
)
HINGE = Design(
    "700 skewed ages, faint hinges*",
    lambda rng: skewed(rng, 700),
    (lambda age: 0.05 * np.maximum(age - 54, 0), lambda age: -0.035 * np.minimum(age - 46, 0)),
)


def limits(table: pd.DataFrame, name: str = "") -> np.ndarray:
    ends = [f"{name}_{end}".lstrip("_") for end in ("conf_low", "conf_high")]
    return table[[name or "estimate", *ends]].to_numpy(float).T


def covering(design: str, what: str, runs: list[np.ndarray], *, curve: bool = True) -> list[Row]:
    """Each run has estimates, limits and truths. Points that are no curve count equally."""
    estimate, low, high, truth = np.stack(runs, axis=1)
    unit = 1 if curve else (estimate - truth).std(axis=0)
    rows = intervals(design, what, *(one / unit for one in (estimate, low, high, truth)))
    return rows if curve else [rows[0], rows[-1]]


def fits(design: Design, n: int, replicates: int = REPLICATES) -> Iterator[Row]:
    """With replicates, the limits are those of the first `MOST_BOOTSTRAPPED` data sets."""
    truth, curves, points = design.truth(), defaultdict(list), defaultdict(list)
    p_values = []
    for seed in range(1, n + 1):
        data = design.draw(np.random.default_rng(seed))
        is_beyond = replicates and seed > MOST_BOOTSTRAPPED
        fit = design.fit(data, seed, bootstrap=0 if is_beyond else replicates)
        p_values.append(fit.tests["p_value"])
        if is_beyond:
            continue
        for part, curve in zip(PARTS, design.curves, strict=True):
            ages = data["age"] if part == "probability" else data["age"][data["score"] > 0]
            centred = curve(AGES) - curve(ages).mean()
            band = limits(fit.effects[part].loc[AGES])
            curves[f"`effects`, {part}"].append(np.vstack([band, centred]))
        if not replicates:
            continue
        table, gaps = fit.recycled(AGES), fit.contrasts(variable="female")
        for j, name in enumerate(QUANTITIES):
            curves[f"`recycled`, {name}"].append(np.vstack([limits(table, name), truth[:-2, j]]))
        gap = np.hstack([limits(gaps, name) for name in QUANTITIES])
        points["`contrasts`"].append(np.vstack([gap, truth[-1] - truth[-2]]))
        slopes = limits(fit.coefficients.drop("(Intercept)", level="term"))
        points["`coefficients`"].append(np.vstack([slopes, COEFFICIENTS.ravel()]))
    for what, runs in (curves | points).items():
        yield from covering(design.name, what, runs, curve=what in curves)
    for (part, test), values in pd.concat(p_values, axis=1).iterrows():
        curve = design.curves[PARTS.index(part)]
        is_null = curve is flat or (curve is falling and test == "non-linear")
        yield (size if is_null else power)(design.name, f"`tests`, {part}, {test}", values)


def groups(design: Design, n: int) -> Iterator[Row]:
    """Cuts at 45 and 60, and the single cut that looks best in the positive part."""
    truth, is_null = design.truth()[0], [curve is flat for curve in design.curves]
    p_values, covered = defaultdict(list), []
    for seed in range(1, n + 1):
        data = design.draw(np.random.default_rng(seed))
        # Groups use only the fit's rows, so the quicker smoother will do.
        fit = design.fit(data, seed, smoother="gam", bands="paper", cluster_robust=False)
        ages, scores = data.query("score > 0")[["age", "score"]].to_numpy().T
        best = max(
            range(36, 72), key=lambda cut: abs(np.corrcoef(ages >= cut, np.log(scores))[0, 1])
        )
        cuts = {"fixed": [45, 60], "best": [best]}
        compared = fit.compare_thresholds(cuts, null_draws=NULL_DRAWS)
        for part, own in zip(PARTS, is_null, strict=True):
            found = {
                "groups' `p_value`": compared.tests.loc[("fixed", part), "p_value"],
                "`p_value_searched`": compared.tests.loc[("best", part), "p_value_searched"],
                "one group's p-value": compared.groups.loc[
                    ("fixed", "age", "60+"), f"{part}_p_value"
                ],
            }
            for what, value in found.items():
                p_values[what, own].append(value)
        if all(is_null) and seed <= max(2, n // 3):
            table = (
                fit.compare_thresholds(
                    {"fixed": cuts["fixed"]}, bootstrap=REPLICATES, null_draws=19, n_jobs=1
                )
                .groups.loc["fixed"]
                .loc["age"]
            )
            ends = np.hstack([limits(table, name) for name in QUANTITIES])
            covered.append(np.vstack([ends, truth.repeat(3)]))
    for (what, own), values in p_values.items():
        rejected = (np.reshape(values, (n, -1)) <= 0.05).mean(axis=1)
        label, target = ("size", {"at_most": 0.08}) if own else ("power", {})
        yield mean(design.name, f"{what}: {label} at 5%", rejected, **target)
    if covered:
        yield from covering(design.name, "groups' means", covered, curve=False)


def find(data: pd.DataFrame, seed: int, **options: Any) -> two_part.ThresholdSearch:
    settings = {"bootstrap": 0, "null_draws": NULL_DRAWS, "seed": seed, "n_jobs": 1} | options
    return two_part.find_thresholds(data, outcome="y", risk_factor="age", **settings)


def straight_lines(n: int) -> Iterator[Row]:
    def line(seed: int) -> two_part.ThresholdSearch:
        return find(two_part.simulate_thresholds(100, thresholds=[], seed=-seed), seed)

    def repeats(seed: int) -> two_part.ThresholdSearch:
        data = REPEATS.draw(np.random.default_rng(seed)).eval("y = score > 0")
        return find(data, seed, family="binomial", cluster="unit")

    for name, search in {"100 rows, line": line, REPEATS.name: repeats}.items():
        yield size(name, "search", [search(seed).stats.p_value for seed in range(1, n + 1)])


def combined(n: int) -> Iterator[Row]:
    """Each part is curved or stepped on its own scale. The mean is a line, or has one step."""
    line = (flat, lambda age: np.log(1 - (age - 55) / 50))
    step = (lambda age: 0.5 * (age >= 55), lambda age: 0.5 * (age >= 55))
    for name, curves in {
        "1,000 rows, straight mean*": line,
        "1,000 rows, both step*": step,
    }.items():
        design, found = Design(name, CORNERS.frame, curves), []
        for seed in range(1, n + 1):
            data = design.draw(np.random.default_rng(seed))
            fit = design.fit(data, seed, smoother="gam", bands="paper")
            found.append(
                fit.suggest_thresholds(part="combined", bootstrap=0, null_draws=NULL_DRAWS)
            )
        p_values = [one.stats.p_value for one in found]
        yield (size if curves is line else power)(name, "combined search", p_values)
        if curves is step:
            right = [has_kinds(one, ["step"]) and abs(one.values[0] - 55) <= 2 for one in found]
            yield mean(name, "combined search: one step, within 2 years", right)


def has_kinds(found: two_part.ThresholdSearch, kinds: list[str]) -> bool:
    return found.thresholds["kind"].tolist() == kinds


def has_step(found: two_part.ThresholdSearch) -> bool:
    return bool((found.thresholds["kind"] != "bend").any())


def false_steps(name: str, found: list[two_part.ThresholdSearch]) -> Row:
    return mean(name, "a step is reported", list(map(has_step, found)), at_most=0.15)


def only_bends(n: int) -> Iterator[Row]:
    def in_both_parts(data: pd.DataFrame, seed: int) -> two_part.ThresholdSearch:
        # The search uses only the fit's rows, so the quicker smoother will do.
        fit = CORNERS.fit(data, seed, smoother="gam", bands="paper")
        return fit.suggest_thresholds(bootstrap=0, null_draws=NULL_DRAWS)

    def plateau(rng: Generator, seed: int) -> two_part.ThresholdSearch:
        age = rng.uniform(30, 80, 400)
        y = 0.1 * (age - np.clip(age, 45, 62)) + rng.normal(size=400)
        return find(pd.DataFrame({"age": age, "y": y}), seed)

    def late_rise(rng: Generator, seed: int) -> two_part.ThresholdSearch:
        data = skewed(rng, 600)
        y = 0.06 * np.clip(data["age"] - 47, 0, 20) + 0.3 * data["severity"] + rng.normal(size=600)
        return find(data.assign(y=y), seed, covariates=["severity"])

    def ramp(rng: Generator, seed: int) -> two_part.ThresholdSearch:
        data = people(rng, 1500)
        y = rng.random(1500) < expit(0.1 * np.clip(data["age"] - 44, 0, 20) - 1)
        return find(data.assign(y=y), seed, family="binomial")

    searches: dict[str, Callable[[Generator, int], two_part.ThresholdSearch]] = {
        "`simulate(1379)`": lambda _, seed: in_both_parts(two_part.simulate(seed=-seed), seed),
        "400 continuous ages, plateau": plateau,
        "600 skewed ages, late rise*": late_rise,
        "1,500 binary rows, ramp*": ramp,
        HINGE.name: lambda rng, seed: in_both_parts(HINGE.draw(rng), seed),
    }
    for name, search in searches.items():
        seeds = range(1, n + 1)
        yield false_steps(name, [search(np.random.default_rng(seed), seed) for seed in seeds])


def thresholds(
    name: str, changes: dict[str, float], is_whole: bool, n: int, place: float = 55
) -> Iterator[Row]:
    """Sizes of bends and steps, in noise of SD 1, up to a year below `place`, or 45 and 65."""
    found, runs, replicates = [], [], BEND_REPLICATES if "bend" in changes else 0
    for seed in range(1, n + 1):
        rng = np.random.default_rng(seed)
        age = rng.integers(30, 81, 500) if is_whole else rng.uniform(30, 80, 500)
        truth = np.array([45, 65] if len(changes) > 1 else [place]) - rng.uniform(size=len(changes))
        y = 0.01 * age + rng.normal(size=len(age))
        for (kind, amount), at in zip(changes.items(), truth, strict=True):
            y += amount * (age >= at) * (1 if kind == "step" else age - at)
        data = pd.DataFrame({"age": age, "y": y})
        found.append(one := find(data, seed, bootstrap=replicates))
        if len(one.values) == len(truth):
            # A step's limits need no replicates, but those of a bend in its place do.
            if one.thresholds["conf_low"].isna().any():
                one = find(data, seed, bootstrap=BEND_REPLICATES)
            runs.append(np.vstack([limits(one.thresholds), truth]))
    yield power(name, "search", [one.stats.p_value for one in found])
    yield mean(name, "right number and kinds", [has_kinds(one, list(changes)) for one in found])
    if "step" in changes:
        yield mean(name, "a step is found", list(map(has_step, found)), at_least=0.9)
    else:
        yield false_steps(name, found)
    yield from covering(name, "thresholds, if their number is right", runs, curve=False)


def section_3(n_rows: int, n: int) -> Iterator[Row]:
    """The paper's Table 1, which compares each reported threshold with the nearest true one."""
    name, searches, errors = f"Section 3, {n_rows:,} rows", [], []
    for seed in range(1, n + 1):
        data = two_part.simulate_thresholds(n_rows, seed=-seed)
        searches.append(find(data, seed, covariates=["x1", "x2", "x3"]))
        found = searches[-1].values
        errors.append(np.abs(np.subtract.outer(found, data.attrs["thresholds"])).min(axis=1))
    yield mean(name, "no threshold reported", [not len(one) for one in errors])
    yield false_steps(name, searches)
    for years in (0, 2, 5):
        shares = [np.mean(one <= years) for one in errors if len(one)]
        yield mean(name, f"thresholds within {years} years", shares)


def simulate(n: int | None) -> Iterator[Row]:
    for design in (CORNERS, REPEATS, WAVE, CLINICS):
        yield from fits(design, n or (1000 if design is REPEATS else 300))
    for design in (FAINT, HINGE):
        yield from fits(design, n or 300, replicates=0)
    for design in (REPEATS, WAVE, CLINICS):
        yield from groups(design, n or 400)
    yield from straight_lines(n or 250)
    yield from combined(n or 120)
    yield from only_bends(n or 100)
    yield from thresholds("500 rows, step", {"step": 1}, True, n or 200)
    yield from thresholds("500 rows, bend", {"bend": 0.12}, True, n or 100)
    yield from thresholds("500 continuous ages, late bend*", {"bend": -0.15}, False, n or 40, 63)
    yield from thresholds("500 rows, bend and step*", {"bend": 0.2, "step": -1.5}, True, n or 40)
    yield from thresholds("500 continuous ages, step down*", {"step": -1}, False, n or 100, 51)
    yield from thresholds("500 continuous ages, step", {"step": 1}, False, n or 150)
    for n_rows in (100, 5000):
        yield from section_3(n_rows, n or 100)
