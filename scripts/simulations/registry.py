"""The registry method reports no interval and no test. Its claims are about the AUC."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rbridge.methods import registry
from simulations import Row, mean

RATES = (0.1, 0.03, 0.01, 0.003, 0.001)
N_EXTERNAL = 30_000
N_BOOT = 5
# Data sets, fits and external cohorts each have their own seeds.
FIRST_SEED, FIT_SEEDS, EXTERNAL_SEEDS = 101, 10_000, 20_000

Draw = Callable[[int, int], registry.Cohort]


def registers(n: int, seed: int, **truth: float) -> registry.Cohort:
    return registry.simulate(n, n_predictors=20, seed=seed, **truth).cohort()


def interactions(n: int, seed: int) -> registry.Cohort:
    """Sixteen yes-or-no predictors that act in pairs, and a risk that turns up at 70."""
    random = np.random.default_rng(seed)
    x, age = random.random((n, 16)) < 0.3, random.integers(45, 95, n)
    pairs = (x[:, ::2] & x[:, 1::2]) @ np.resize([2.0, -1.5], 8)
    y = random.logistic(size=n) < -2.5 + pairs + 0.06 * np.maximum(age - 70, 0)
    names = [f"x{number}" for number in range(16)]
    sex = np.resize(["female", "male"], n)
    return registry.Cohort.from_matrix(x, names, age=age, sex=sex, outcomes={"mof": y})


def external(model: Any, cohort: registry.Cohort) -> registry.RiskEvaluation:
    return registry.evaluate(cohort.outcomes["mof"], model.predict(cohort))


def learning_rates(design: str, draw: Draw, size: int, n: int, **options: Any) -> Iterator[Row]:
    found = []
    for seed in range(FIRST_SEED, FIRST_SEED + n):
        cohort, others = draw(size, seed), draw(N_EXTERNAL, EXTERNAL_SEEDS + seed)
        cohort = registry.review(cohort).apply(cohort)
        fit = partial(registry.fit_boosting, cohort, "mof", seed=FIT_SEEDS + seed, **options)
        models = {"default": (default := fit(n_jobs=1))}
        for rate in RATES:
            # A rate that both sexes chose would give the same fit again.
            is_chosen = (default.strata["shrinkage"] == rate).all()
            models[rate] = default if is_chosen else fit(shrinkage=rate, n_jobs=1)
        found.append({name: external(model, others) for name, model in models.items()})
    auc, emax = (
        pd.DataFrame([{name: getattr(one, what) for name, one in row.items()} for row in found])
        for what in ("auc", "emax")
    )
    best = auc[list(RATES)].mean().idxmax()
    yield mean(design, "default boosting: external AUC", auc["default"])
    behind = f"AUC behind the best fixed rate ({best})"
    yield mean(design, f"default boosting: {behind}", auc[best] - auc["default"], at_most=0.02)
    yield mean(design, "rate 0.1: the same", auc[best] - auc[0.1])
    yield mean(design, "default boosting: external Emax", emax["default"])
    yield mean(design, "rate 0.1: the same", emax[0.1])


def validations(design: str, fit: Any, size: int, n: int, **truth: float) -> Iterator[Row]:
    is_null = truth.get("effect_size") == 0
    found = []
    for seed in range(FIRST_SEED, FIRST_SEED + n):
        cohort = registers(size, seed, **truth)
        cohort = registry.review(cohort).apply(cohort)
        model = fit(cohort, "mof", seed=FIT_SEEDS + seed, n_jobs=1)
        result = registry.validate(model, cohort, n_boot=N_BOOT, seed=FIT_SEEDS - seed, n_jobs=1)
        true = 0.5
        if not is_null:
            true = external(model, registers(N_EXTERNAL, EXTERNAL_SEEDS + seed, **truth)).auc
        found.append(
            {
                "out-of-bag": result.out_of_bag.loc["everybody", "auc"] - true,
                "corrected": result.performance.loc["auc", "corrected"] - true,
                "has_terms": "n_terms" in model.strata and model.strata["n_terms"].any(),
            }
        )
    errors = pd.DataFrame(found)
    has_terms = errors.pop("has_terms")
    for name, values in errors.items():
        yield mean(design, f"{name} AUC minus the true one", values)
        if is_null and has_terms.sum() > 1:
            yield mean(design, "the same, where any term is kept", values[has_terms])


def simulate(n: int | None) -> Iterator[Row]:
    rare = partial(registers, baseline_risk=0.002)
    yield from learning_rates("20,000 people, 1.1% events", rare, 20_000, n or 6)
    yield from learning_rates(
        "The same, 5 controls per case*", rare, 20_000, n or 10, controls_per_case=5
    )
    rarer = partial(registers, baseline_risk=0.001)
    yield from learning_rates("8,000 people, 0.6% events*", rarer, 8000, n or 6)
    common = partial(registers, baseline_risk=0.06)
    yield from learning_rates("1,500 people, 22% events*", common, 1500, n or 10)
    yield from learning_rates(
        "3,000 people, interactions, 200 trees*",
        interactions,
        3000,
        n or 10,
        n_trees=200,
    )
    lasso, boosting = registry.fit_lasso, partial(registry.fit_boosting, n_trees=100)
    null = {"baseline_risk": 0.05, "effect_size": 0}
    yield from validations("LASSO, 1,500 people, null outcome", lasso, 1500, n or 30, **null)
    yield from validations(
        "100 trees, 1,500 people, null outcome*", boosting, 1500, n or 30, **null
    )
    for name, fit in {"LASSO": lasso, "100 trees": boosting}.items():
        design = f"{name}, 1,500 people, 9% events*"
        yield from validations(design, fit, 1500, n or 15, baseline_risk=0.02)
