"""This module hides whole clusters, imputes them, and compares them with what was hidden."""

import os
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.base.checks import Count, check
from rbridge.base.progress import progress_bar
from rbridge.convert import digest
from rbridge.methods.imputation.clusters import cluster_codes
from rbridge.methods.imputation.far import far_notes, find_far, stack_far
from rbridge.methods.imputation.masking_result import MaskingStudy
from rbridge.methods.imputation.model import (
    ImputationModel,
    LazyTasks,
    Predictors,
    Specification,
    areg_settings,
    task_bytes,
    uses_random_effects,
)
from rbridge.methods.imputation.rows import OBSERVED, classify, group_index
from rbridge.methods.imputation.source import Source, open_source
from rbridge.methods.imputation.statistics import (
    Numbers,
    box,
    completed_means,
    describe,
    fast_walking,
    relative_bias,
)
from rbridge.methods.imputation.timeline import labels, numbers
from rbridge.methods.imputation.units import prepared_column
from rbridge.modeling import (
    ModelFrame,
    as_names,
    make_provenance,
    public,
)
from rbridge.modeling.resampling import MOST_FAILED_SHARE
from rbridge.results import Stats
from rbridge.runtime.calls import run
from rbridge.runtime.exchange import emit_warnings
from rbridge.runtime.jobs import Jobs, draw_seeds
from rbridge.wrappers.hmisc.fitting import Match, PmmType
from rbridge.wrappers.hmisc.inputs import Variable

Method = Literal[
    "arbp", "sqrt", "spline", "box_cox", "propensity", "benchmark", "propensity_regression"
]
METHODS: tuple[Method, ...] = get_args(Method)
_PAPERS_SETTINGS = {"match": "closest", "pmmtype": 2, "tlinear": False}


@dataclass(frozen=True)
class _Group:
    """This holds one group's complete rows with counts above zero."""

    key: Hashable
    frame: pd.DataFrame
    values: NDArray[np.float64]
    counts: NDArray[np.float64]
    person: NDArray[np.intp]
    cluster: NDArray[np.intp]
    clusters: list[Hashable]
    day: NDArray[np.intp]
    weights: NDArray[np.float64]

    def rows_in(self, hidden: Sequence[Hashable]) -> NDArray[np.bool_]:
        return np.array([key in hidden for key in self.clusters], dtype=bool)[self.cluster]

    def masked(self, target: str, hidden: Sequence[Hashable]) -> pd.DataFrame:
        return self.frame.assign(**{target: np.where(self.rows_in(hidden), np.nan, self.values)})


@dataclass(frozen=True)
class _Trial:
    repeat: int
    group: _Group
    hidden: tuple[Hashable, ...]
    model: ImputationModel
    seed: int


@public
def masking_study(
    data: Any,
    *,
    target: str,
    predictors: Predictors,
    cluster: str | Sequence[str],
    person: str,
    counts: str,
    by: str | Sequence[str] | None = None,
    exclude: Any = None,
    day: str | None = None,
    weights: str | None = None,
    n_hidden: Count | None = None,
    n_repeats: Count = 10,
    n_impute: Count = 5,
    random_effects: bool | None = None,
    methods: Method | Sequence[Method] = "arbp",
    bounds: tuple[float, float] | None = None,
    match: Match = "closest",
    pmmtype: PmmType = 2,
    tlinear: bool | None = None,
    nk: int | None = None,
    linear: str | Sequence[str] = (),
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> MaskingStudy:
    """Hide the target in whole clusters, impute it, and repeat.

    The study uses the rows with counts above zero that lack neither the target nor a predictor,
    and holds them in memory. Its biases use the first imputation of the hidden clusters' rows.
    Arguments that are not described here are those of `impute`.

    Parameters
    ----------
    person, counts
        These name the column that identifies a person, and the predictor that the correlations are
        with.
    day, weights
        These serve the paper's Figure 5. They are the day column, by default that of `prepare`, and
        people's survey weights. Without a day column, a person's rows are one day.
    n_hidden
        This many clusters are hidden in each repeat. The default is 27% of them, as in the paper.
    methods
        `"arbp"` is the method of `impute`. The rivals regress on the square root of counts
        (`"sqrt"`) or a four-knot `"spline"`, transform the target (`"box_cox"`), resample within
        `"propensity"` classes or regress within them (`"propensity_regression"`), or
        `"benchmark"` to person means. `imputation.METHODS` is all seven.
    bounds
        These are the least and greatest value that a regression may impute. By default they are the
        donors'.

    Examples
    --------
    >>> from rbridge.methods import imputation
    >>> minutes, people = imputation.simulate(n_psus=6, n_days=1, n_missing_psus=0, seed=1)
    >>> study = imputation.masking_study(
    ...     imputation.prepare(minutes, people), target="PAXSTEP", predictors=["PAXINTEN"],
    ...     cluster=["SDMVSTRA", "SDMVPSU"], person="SEQN", counts="PAXINTEN",
    ...     n_repeats=2, seed=1, n_jobs=1,
    ... )
    >>> study.distribution().shape
    (1, 12)
    """
    n_impute, n_repeats = int(n_impute), int(n_repeats)
    chosen, by = tuple(dict.fromkeys(as_names(methods))), as_names(by)
    is_random = uses_random_effects(random_effects, True) and "arbp" in chosen
    resamples = is_random and tlinear is None
    tlinear = is_random if tlinear is None else tlinear
    given = {"n.impute": n_impute, "match": match, "pmmtype": pmmtype, "tlinear": tlinear, "nk": nk}
    settings = areg_settings(given, r_args)
    plain = Specification(
        target, predictors, as_names(cluster), as_names(linear), settings, (person,)
    )
    _check_options(plain, chosen, random_effects, bounds)
    spec = replace(plain, random_effects=is_random, resamples_donors=resamples)
    jobs, source = Jobs(n_jobs, executor, checkpoint), open_source(data)
    day = day or next(iter(prepared_column(source, "day")), None)
    groups, n_dropped = _read_groups(spec, source, by, counts, day, weights, exclude)
    clusters = list(dict.fromkeys(key for group in groups for key in group.clusters))
    n_hidden = n_hidden or max(1, round(0.27 * len(clusters)))
    if n_hidden >= len(clusters):
        raise ValueError(
            f"Hiding {n_hidden} of {len(clusters)} clusters would leave no donors. Lower n_hidden."
        )

    seed = jobs.seed(seed)
    sizes = {"n_clusters": len(clusters), "n_hidden": n_hidden, "n_repeats": n_repeats}
    hidden = [
        tuple(clusters[k - 1] for k in row) for row in run("imputation_hide", sizes, seed=seed).T
    ]
    # The rivals take clusters as contrasts, as the paper's procedure does.
    specs = {one.random_effects: one for one in (spec if m == "arbp" else plain for m in chosen)}
    plans = {kind: _plan(one, groups, hidden, seed) for kind, one in specs.items()}
    trials = plans[spec.random_effects]
    far = stack_far(
        {
            _flat((t.group.key, t.repeat)): find_far(
                t.group.masked(target, t.hidden), target, t.model.predictors, [person]
            )
            for t in trials
        },
        [*(by or ["group"]), "repeat"],
    )
    notes = sorted(
        {
            f"{name!r} is {reason} in group {trial.group.key!r}, and is left out of its model."
            for trial in trials
            for name, reason in trial.model.dropped.items()
        }
    )
    emit_warnings(notes := [*notes, *far_notes(far)])

    replicates, boxes = {}, dict[tuple[Hashable, str], dict[str, float]]()
    failures, means, fast = {}, {}, {}
    for method in chosen:
        own = spec if method == "arbp" else plain
        trials = plans[own.random_effects]
        outcomes = jobs.run(
            own.function if method == "arbp" else "imputation_rival",
            LazyTasks(trials, partial(_task, own, method, counts, bounds)),
            label=f"Masking with {method}",
            packages=["Hmisc"],
            seeds=[trial.seed for trial in trials],
            max_failed_share=MOST_FAILED_SHARE,
            task_bytes=max(task_bytes(trial.model, len(trial.group.frame)) for trial in trials),
        )
        notes += outcomes.warnings
        for number, cause in outcomes.failures.items():
            failures[method, trials[number].group.key, trials[number].repeat] = cause
        for trial, value in ((trials[n], value) for n, value in outcomes.succeeded.items()):
            group, rows = trial.group, trial.group.rows_in(trial.hidden)
            key = _flat((method, group.key, trial.repeat))
            sides = {"original": group.values[rows, None], "imputed": value["values"]}
            people = group.person[rows]
            replicates[key] = pd.DataFrame(
                {k: describe(v[:, 0], group.counts[rows], people) for k, v in sides.items()}
            )
            days, weighted = group.day[rows], group.weights[rows]
            fast[key] = pd.DataFrame(
                {k: fast_walking(v, people, days, weighted) for k, v in sides.items()}
            )
            means[key] = group.values.mean(), *completed_means(group.values[~rows], value["values"])
            boxes.setdefault((group.key, "original"), box(sides["original"][:, 0]))
            boxes.setdefault((group.key, method), box(sides["imputed"][:, 0]))

    names = list(group_index([groups[0].key], by).names)
    levels = ["method", *names, "repeat", "statistic"]
    table = pd.concat(replicates).rename_axis(levels)
    pooled = _pool(means).rename_axis(levels[:-1]) if n_impute > 1 else None
    return MaskingStudy(
        provenance=make_provenance(
            outcomes.session,
            call=f"masking_study with {', '.join(chosen)}",
            seed=seed,
            data=[
                digest(ModelFrame(g.frame, [target, *spec.predictors_of(g.key)]).data)
                for g in groups
            ],
        ),
        warnings=tuple(notes),
        target=target,
        **sizes,
        stats=Stats(n_obs=sum(len(group.frame) for group in groups), n_dropped=n_dropped),
        bias=relative_bias(table, [*range(len(names) + 1), len(names) + 2]),
        replicates=table,
        failures=failures,
        n_impute=n_impute,
        pooled=pooled,
        fast_walking=pd.concat(fast).rename_axis(levels),
        far_recipients=far,
        boxes=pd.DataFrame(
            boxes.values(), pd.MultiIndex.from_tuples(map(_flat, boxes), names=[*names, "method"])
        ),
        hidden=tuple(hidden),
        seeds={(trial.repeat, trial.group.key): trial.seed for trial in trials},
    )


def _check_options(
    spec: Specification,
    methods: Sequence[str],
    random_effects: bool | None,
    bounds: tuple[float, float] | None,
) -> None:
    for method in methods or [""]:
        check(method, Method, "methods")
    if not spec.cluster:
        raise ValueError("The study hides clusters, so cluster must name a column.")
    settings = {name: value for name, value in spec.settings.items() if name != "n.impute"}
    if "arbp" not in methods and (spec.linear or random_effects or settings != _PAPERS_SETTINGS):
        raise ValueError(
            "random_effects, match, pmmtype, tlinear, nk, linear and r_args apply only to the "
            "method 'arbp'. Add it to methods, or drop them."
        )
    if bounds is not None and not (len(bounds) == 2 and -np.inf < bounds[0] < bounds[1]):
        raise ValueError(f"bounds must be a finite lower bound and a higher one, not {bounds!r}.")
    if bounds is not None and set(methods) <= {"arbp", "propensity"}:
        raise ValueError(
            "These methods impute donors' own values, which no bounds limit. Drop bounds."
        )


def _read_groups(
    spec: Specification,
    source: Source,
    by: Sequence[str],
    counts: str,
    day: str | None,
    weights: str | None,
    exclude: Any,
) -> tuple[list[_Group], int]:
    """Return the groups, and how many rows they lost to missing values."""
    rows = classify(source, spec.target, by, counts, exclude)
    (person,), others = spec.person, [*as_names(day), *as_names(weights)]
    source.check_whole([*spec.all_columns(rows.keys), *others])
    groups, n_dropped = [], 0
    for key, positions in zip(rows.keys, rows.by_group(), strict=True):
        if counts not in spec.predictors_of(key):
            raise ValueError(f"counts={counts!r} must be among the predictors.")
        usable = positions[rows.status[positions] == OBSERVED]
        if len(usable):
            frame = source.read([*spec.columns_of(key), *others], usable)
            gaps = (Variable(name, frame[name]).missing for name in spec.predictors_of(key))
            # A predictor that is missing throughout is dropped from the model instead.
            frame = frame[~np.any([gap & ~gap.all() for gap in gaps], axis=0)]
            values = Variable(spec.target, frame[spec.target]).numbers
            people = labels(frame, person)[0]
            codes, clusters = cluster_codes(frame[list(spec.cluster)])
            if (pd.Series(codes).groupby(people).nunique() > 1).any():
                raise ValueError(f"A value of {person!r} occurs in two clusters. Make it unique.")
            days = np.zeros_like(people) if day is None else pd.factorize(frame[day])[0]
            weighted = np.ones(len(frame)) if weights is None else numbers(frame, weights)
            if np.isnan(weighted).any():
                raise ValueError(f"The weights {weights!r} have missing values.")
            amounts = numbers(frame, counts)
            groups.append(
                _Group(key, frame, values, amounts, people, codes, clusters, days, weighted)
            )
            n_dropped -= len(frame)
        n_dropped += len(positions)
    return groups, n_dropped


def _plan(
    spec: Specification, groups: Sequence[_Group], hidden: Sequence[tuple[Hashable, ...]], seed: int
) -> list[_Trial]:
    """Plan a trial for each repeat and each group in which it hides something."""
    seeds, trials = iter(draw_seeds(len(hidden) * len(groups), seed)), []
    with progress_bar("Checking repeats", len(hidden)) as bar:
        for repeat, clusters in enumerate(hidden):
            for group, own_seed in zip(groups, seeds, strict=False):
                if not group.rows_in(clusters).any():
                    continue
                try:
                    model = spec.plan(group.key, group.masked(spec.target, clusters))
                except ValueError as error:
                    raise ValueError(f"Repeat {repeat} cannot be imputed. {error}") from None
                trials.append(_Trial(repeat, group, clusters, model, own_seed))
            bar.update()
    return trials


def _task(
    spec: Specification, method: str, counts: str, bounds: Sequence[float] | None, trial: _Trial
) -> dict[str, Any]:
    rows = trial.group.masked(spec.target, trial.hidden)
    if method == "arbp":
        return spec.task(trial.group.key, trial.model, rows)
    frame = spec.model_frame(trial.model, rows)
    n_impute = spec.settings["n.impute"]
    return {
        "method": method,
        "data": frame.data,
        "counts": frame.columns[counts].alias,
        "contrasts": trial.model.contrasts or None,
        "person": trial.group.person,
        "bounds": bounds,
    } | ({"n_impute": n_impute} if n_impute > 1 else {})


def _pool(means: Mapping[tuple[Any, ...], tuple[float, Numbers, Numbers]]) -> pd.DataFrame:
    """Apply Rubin's rules to each trial's mean."""
    original, estimates, errors = map(np.array, zip(*means.values(), strict=True))

    def pooled(std_errors: Numbers) -> Any:
        sent = {"estimates": estimates, "std_errors": std_errors}
        return run("imputation_pool", sent | {"df_complete": np.inf, "level": 0.95}, seed=0)

    # The mean before hiding is that of these very rows, so it has no sampling error.
    limits = pooled(0 * errors)["coefficients"][["estimate", "std_error", "conf_low", "conf_high"]]
    variance = pooled(errors)["variance"][["within", "between", "total", "between_share"]]
    table: pd.DataFrame = limits.join(variance).set_axis(pd.MultiIndex.from_tuples(list(means)))
    table.insert(0, "original", original)
    return table


def _flat(key: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value for part in key for value in (part if isinstance(part, tuple) else [part]))
