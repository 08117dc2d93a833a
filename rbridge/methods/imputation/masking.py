"""Hide whole clusters, impute them, and compare with what was hidden."""

import os
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.checks import check, check_count
from rbridge.convert import digest
from rbridge.methods.imputation.clusters import cluster_codes
from rbridge.methods.imputation.masking_result import MaskingStudy
from rbridge.methods.imputation.model import (
    ImputationModel,
    LazyTasks,
    Predictors,
    Specification,
    areg_settings,
    task_bytes,
)
from rbridge.methods.imputation.rows import OBSERVED, classify, group_index
from rbridge.methods.imputation.source import Source, open_source
from rbridge.methods.imputation.statistics import box, describe, relative_bias
from rbridge.methods.imputation.timeline import labels, numbers
from rbridge.modeling import (
    ModelFrame,
    as_names,
    make_provenance,
    public,
)
from rbridge.modeling.resampling import MOST_FAILED_SHARE
from rbridge.progress import progress_bar
from rbridge.results import Stats
from rbridge.runtime.calls import emit_warnings, run
from rbridge.runtime.jobs import Jobs, draw_seeds
from rbridge.wrappers.hmisc.fitting import Match, PmmType
from rbridge.wrappers.hmisc.inputs import Variable

Method = Literal["arbp", "sqrt", "spline", "box_cox", "propensity", "benchmark"]
METHODS: tuple[Method, ...] = get_args(Method)
_PAPERS_SETTINGS = {"n.impute": 1, "match": "closest", "pmmtype": 2, "tlinear": False}


@dataclass(frozen=True)
class _Group:
    """One group's complete rows with counts above zero."""

    key: Hashable
    frame: pd.DataFrame
    values: NDArray[np.float64]
    counts: NDArray[np.float64]
    person: NDArray[np.intp]
    cluster: NDArray[np.intp]
    clusters: list[Hashable]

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
    n_hidden: int | None = None,
    n_repeats: int = 10,
    methods: Method | Sequence[Method] = "arbp",
    bounds: tuple[float, float] | None = None,
    match: Match = "closest",
    pmmtype: PmmType = 2,
    tlinear: bool = False,
    nk: int | None = None,
    linear: str | Sequence[str] = (),
    r_args: Mapping[str, Any] | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> MaskingStudy:
    """Hide the target in whole clusters, impute it once, and repeat.

    The study uses the rows with counts above zero that lack neither the target nor a predictor,
    and holds them in memory. Its statistics use only those of the hidden clusters. Arguments
    that are not described here are those of `impute`.

    Parameters
    ----------
    person, counts
        The column that identifies a person, and the predictor that the correlations are with.
    n_hidden
        The clusters to hide in each repeat; by default 27% of them, as in the paper.
    methods
        `"arbp"` is the method of `impute`. The rivals regress on the square root of counts
        (`"sqrt"`) or a four-knot `"spline"`, transform the target (`"box_cox"`), resample within
        `"propensity"` classes, or `"benchmark"` to person means. `imputation.METHODS` is all six.
    bounds
        The least and greatest value that a regression may impute; by default, the donors'.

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
    given = {"n.impute": 1, "match": match, "pmmtype": pmmtype, "tlinear": tlinear, "nk": nk}
    settings = areg_settings(given, r_args)
    spec = Specification(target, predictors, as_names(cluster), as_names(linear), settings)
    chosen, by = tuple(dict.fromkeys(as_names(methods))), as_names(by)
    _check_options(spec, chosen, n_hidden, n_repeats, bounds)
    jobs = Jobs(n_jobs, executor, checkpoint)
    groups, n_dropped = _read_groups(spec, open_source(data), by, person, counts, exclude)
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
    trials = _plan(spec, groups, hidden, seed)
    notes = sorted(
        {
            f"{name!r} is {reason} in group {trial.group.key!r}, and is left out of its model."
            for trial in trials
            for name, reason in trial.model.dropped.items()
        }
    )
    emit_warnings(notes)

    replicates, boxes = {}, dict[tuple[Hashable, str], dict[str, float]]()
    failures = {}
    for method in chosen:
        outcomes = jobs.run(
            "imputation_group" if method == "arbp" else "imputation_rival",
            LazyTasks(trials, partial(_task, spec, method, counts, bounds)),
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
            sides = {"original": group.values[rows], "imputed": value["values"][:, 0]}
            replicates[method, group.key, trial.repeat] = pd.DataFrame(
                {k: describe(v, group.counts[rows], group.person[rows]) for k, v in sides.items()}
            )
            boxes.setdefault((group.key, "original"), box(sides["original"]))
            boxes.setdefault((group.key, method), box(sides["imputed"]))

    names = list(group_index([groups[0].key], by).names)
    table = pd.concat({_flat(key): part for key, part in replicates.items()})
    table = table.rename_axis(["method", *names, "repeat", "statistic"])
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
        boxes=pd.DataFrame(
            boxes.values(), pd.MultiIndex.from_tuples(map(_flat, boxes), names=[*names, "method"])
        ),
        hidden=tuple(hidden),
        seeds={(trial.repeat, trial.group.key): trial.seed for trial in trials},
    )


def _check_options(
    spec: Specification,
    methods: Sequence[str],
    n_hidden: int | None,
    n_repeats: int,
    bounds: tuple[float, float] | None,
) -> None:
    for method in methods or [""]:
        check(method, Method, "methods")
    check_count(1 if n_hidden is None else n_hidden, "n_hidden")
    check_count(n_repeats, "n_repeats")
    if not spec.cluster:
        raise ValueError("The study hides clusters, so cluster must name a column.")
    if "arbp" not in methods and (spec.linear or spec.settings != _PAPERS_SETTINGS):
        raise ValueError(
            "match, pmmtype, tlinear, nk, linear and r_args apply only to the method 'arbp'. Add "
            "it to methods, or drop them."
        )
    if bounds is not None and not (len(bounds) == 2 and -np.inf < bounds[0] < bounds[1]):
        raise ValueError(f"bounds must be a finite lower bound and a higher one, not {bounds!r}.")
    if bounds is not None and set(methods) <= {"arbp", "propensity"}:
        raise ValueError(
            "These methods impute donors' own values, which no bounds limit. Drop bounds."
        )


def _read_groups(
    spec: Specification, source: Source, by: Sequence[str], person: str, counts: str, exclude: Any
) -> tuple[list[_Group], int]:
    """The groups, and how many rows they lost to missing values."""
    rows = classify(source, spec.target, by, counts, exclude)
    source.check_present(spec.all_columns(rows.keys))
    groups, n_dropped = [], 0
    for key, positions in zip(rows.keys, rows.by_group(), strict=True):
        if counts not in spec.predictors_of(key):
            raise ValueError(f"counts={counts!r} must be among the predictors.")
        usable = positions[rows.status[positions] == OBSERVED]
        if len(usable):
            frame = source.read([*spec.columns_of(key), person], usable)
            gaps = (Variable(name, frame[name]).missing for name in spec.predictors_of(key))
            # A predictor that is missing throughout is dropped from the model instead.
            frame = frame[~np.any([gap & ~gap.all() for gap in gaps], axis=0)]
            values = Variable(spec.target, frame[spec.target]).numbers
            people = labels(frame, person)[0]
            codes, clusters = cluster_codes(frame[list(spec.cluster)])
            if (pd.Series(codes).groupby(people).nunique() > 1).any():
                raise ValueError(f"A value of {person!r} occurs in two clusters. Make it unique.")
            groups.append(
                _Group(key, frame, values, numbers(frame, counts), people, codes, clusters)
            )
            n_dropped -= len(frame)
        n_dropped += len(positions)
    return groups, n_dropped


def _plan(
    spec: Specification, groups: Sequence[_Group], hidden: Sequence[tuple[Hashable, ...]], seed: int
) -> list[_Trial]:
    """A trial for each repeat and each group in which it hides something."""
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
    return {
        "method": method,
        "data": frame.data,
        "counts": frame.columns[counts].alias,
        "contrasts": trial.model.contrasts or None,
        "person": trial.group.person,
        "bounds": bounds,
    }


def _flat(key: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value for part in key for value in (part if isinstance(part, tuple) else [part]))
