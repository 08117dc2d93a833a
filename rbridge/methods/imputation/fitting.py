"""This module imputes one column, group by group."""

import os
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.base.departures import departs
from rbridge.base.progress import progress_bar
from rbridge.convert import digest
from rbridge.methods.imputation.far import far_notes, find_far, stack_far
from rbridge.methods.imputation.model import (
    ImputationModel,
    LazyTasks,
    Predictors,
    Specification,
    areg_settings,
    in_group,
    needs_areg_impute,
    task_bytes,
    uses_random_effects,
)
from rbridge.methods.imputation.results import Imputations
from rbridge.methods.imputation.rows import (
    IMPUTED,
    STATUSES,
    Rows,
    classify,
    group_index,
)
from rbridge.methods.imputation.source import FrameSource, Source, check_output, open_source
from rbridge.methods.imputation.units import SharedUnits, prepared_column
from rbridge.modeling import ModelFrame, as_names, make_provenance, public
from rbridge.runtime.exchange import emit_warnings
from rbridge.runtime.jobs import Jobs, draw_seeds
from rbridge.wrappers.hmisc.fitting import FarRecipients, Match, PmmType, far_warning, repairs
from rbridge.wrappers.hmisc.inputs import Variable
from rbridge.wrappers.hmisc.results import ImputationStats


@dataclass(frozen=True)
class _Group:
    """`donors` holds each of the target's values once, in the caller's dtype."""

    key: Hashable
    rows: NDArray[np.intp]
    model: ImputationModel
    donors: Variable
    data_hash: str
    far: pd.DataFrame


@public
def impute(
    data: Any,
    *,
    target: str,
    predictors: Predictors,
    by: str | Sequence[str] | None = None,
    cluster: str | Sequence[str] | None = None,
    person: str | Sequence[str] | None = None,
    random_effects: bool | None = None,
    zero_when: str | None = None,
    exclude: Any = None,
    n_impute: int = 5,
    match: Match = "closest",
    pmmtype: PmmType | None = None,
    tlinear: bool | None = None,
    nk: int | None = None,
    linear: str | Sequence[str] = (),
    far_recipients: FarRecipients | None = None,
    r_args: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Imputations:
    """Multiply impute one column by additive regression and matching, separately in each group.

    Parameters
    ----------
    data
        This is a frame, or the path of a Parquet file or folder, which is read one group at a time.
    predictors
        These are column names, or a mapping or function from a group's value (a tuple, for several
        `by` columns) to its names. Numbers enter as splines, so make codes categorical.
    cluster, person
        These columns identify a cluster, and a person within one. `person` is by default the person
        column of `prepare`, or `SEQN`; `()` is none, and the cluster is then the unit.
    random_effects
        By default, each imputation draws an effect for each person and cluster. False is the
        paper's procedure, `aregImpute` alone, which treats a person or cluster without observed
        values as average. Pooled limits are then too narrow.
    zero_when
        Where this column is 0, a missing target is 0. Such rows stay out of the model.
    exclude
        This is a boolean column or array. Rows where it is true are neither imputed nor used to
        impute others.
    match, pmmtype, tlinear, nk, far_recipients, r_args
        These are as in `rb.hmisc.areg_impute`. The defaults are the paper's, not R's, except that
        `tlinear` is True and, where there are no people or clusters, `pmmtype` is 1.
        `random_effects=False` brings back the paper's values of both. Unless you give `tlinear`,
        the model may predict the target's ranks, and each imputation resamples the donors.
        Without people or clusters, `aregImpute` runs instead if you give `tlinear`, or `r_args`
        that only it reads.
    linear
        These numeric columns enter as straight lines. A column with too many tied values for a
        spline does so anyway.
    output
        This is a Parquet file to write, as `Imputations.write_parquet` does.
    seed
        R draws a seed for each group from it. Without `by`, it is the seed of the only group.
    n_jobs, executor, checkpoint
        These say where the groups run, and which folder keeps finished ones. None changes the
        result.

    Examples
    --------
    >>> import rbridge as rb
    >>> air = rb.datasets.load("datasets", "airquality")
    >>> result = rb.methods.imputation.impute(
    ...     air, target="Ozone", predictors=["Wind", "Temp"], cluster="Month", seed=1
    ... )
    >>> int(result.groups.loc["all", "imputed"]), int(result.completed(0)["Ozone"].isna().sum())
    (37, 0)
    """
    source, jobs, by = open_source(data), Jobs(n_jobs, executor, checkpoint), as_names(by)
    people = prepared_column(source, "person") if person is None else as_names(person)
    has_units = bool(people or as_names(cluster))
    is_plain = random_effects is None and not has_units
    if pmmtype is None:
        # Type 2 moves donors and recipients alike, so with few predictors the matches never change.
        pmmtype = 1 if is_plain and departs("donors matched by the fitted model") else 2
    random_effects = uses_random_effects(random_effects, has_units)
    can_resample = is_plain and not needs_areg_impute(r_args)
    resamples = tlinear is None and (
        random_effects or (can_resample and departs("donors resampled for each imputation"))
    )
    if tlinear is None:
        # A transformation that turns back matches high values with low ones, which flattens slopes.
        tlinear = resamples or (is_plain and departs("target is not transformed"))
    given = {"n.impute": n_impute, "match": match, "pmmtype": pmmtype, "tlinear": tlinear, "nk": nk}
    settings, n_impute = areg_settings(given, r_args), int(n_impute)
    if far_recipients == "first" and match != "weighted":
        raise ValueError("far_recipients applies only to match='weighted'. Drop it, or set that.")
    cluster, linear = as_names(cluster), as_names(linear)
    spec = Specification(
        target, predictors, cluster, linear, settings, people, random_effects, resamples
    )
    if output is not None:
        check_output(output, source)
        source.check_free(Imputations.output_columns(target, n_impute))
    rows = classify(source, target, by, zero_when, exclude)
    groups, shared = _plan(spec, source, rows)
    far = stack_far({group.key: group.far for group in groups}, by)
    notes = [
        f"{in_group(group.key)}{name!r} is {reason}, and is left out of the model."
        for group in groups
        for name, reason in group.model.dropped.items()
    ]
    if person is None and not people and source.was_prepared:
        notes.append("The person column of prepare is not known here. Name it in person=.")
    emit_warnings(notes := [*notes, *far_notes(far)])

    seed = jobs.seed(seed)
    seeds = dict(zip(rows.keys, draw_seeds(len(rows.keys), seed) if by else [seed], strict=True))
    most_bytes = max((task_bytes(group.model, len(group.rows)) for group in groups), default=0)
    common: list[dict[str, Any]] = [{} for _ in groups]

    def task(number: int) -> dict[str, Any]:
        group = groups[number]
        frame = source.read(spec.columns_of(group.key), group.rows)
        return spec.task(group.key, group.model, frame) | common[number]

    if shared.levels:
        fitted = jobs.run(
            "imputation_standard_effects",
            LazyTasks(range(len(groups)), task),
            label="Relating groups",
            packages=["Hmisc"],
            seeds=[seeds[group.key] for group in groups],
            task_bytes=most_bytes,
        )
        common = [{"common": one} for one in shared.draw(fitted.values, n_impute, seed)]
    outcomes = jobs.run(
        spec.function,
        LazyTasks(range(len(groups)), task),
        label="Imputing groups",
        shared={"repair": repairs(far_recipients)},
        packages=["Hmisc"],
        seeds=[seeds[group.key] for group in groups],
        task_bytes=most_bytes,
    )
    if n_far := sum(value["n_far"] for value in outcomes.values):
        notes.append(far_warning(n_far, repairs(far_recipients)))
        emit_warnings(notes[-1:])

    status = pd.Categorical.from_codes(rows.status, pd.Index(STATUSES))
    imputed = _gather(groups, outcomes.values, rows, n_impute)
    r_squared = {
        g.key: value["r_squared"] for g, value in zip(groups, outcomes.values, strict=True)
    }
    spelt = ", ".join(f"{name}={value!r:.40}" for name, value in settings.items())
    fitter = "impute with random effects " if spec.random_effects else "Hmisc::aregImpute"
    fitter = "impute with resampled donors " if resamples else fitter
    result = Imputations(
        provenance=make_provenance(
            outcomes.session,
            call=f"{fitter}({spelt}) in {len(groups)} groups",
            seed=seed,
            data=[group.data_hash for group in groups],
        ),
        warnings=(*notes, *outcomes.warnings),
        target=target,
        cluster=spec.cluster,
        person=spec.person,
        random_effects=spec.random_effects,
        far_recipients=far,
        settings=settings,
        groups=_tabulate(rows, by).assign(r_squared=[r_squared.get(k, np.nan) for k in rows.keys]),
        models={g.key: g.model.model_copy(update={"seed": seeds[g.key]}) for g in groups},
        stats=ImputationStats(n_obs=source.n_rows, n_dropped=0, n_impute=n_impute),
        status=pd.Series(status, source.index, name="status"),
        imputed=imputed.set_axis(source.index[imputed.index]),
        group_numbers=rows.group,
        modelled=rows.modelled,
        data=source.frame.copy() if isinstance(source, FrameSource) else str(source.path),
    )
    if output is not None:
        result.write_parquet(output)
    return result


def _plan(spec: Specification, source: Source, rows: Rows) -> tuple[list[_Group], SharedUnits]:
    """Return the groups that have something to impute."""
    source.check_whole(spec.all_columns(rows.keys))
    groups, shared = [], SharedUnits()
    with progress_bar("Checking groups", len(rows.keys)) as bar:
        for key, positions in zip(rows.keys, rows.by_group(), strict=True):
            if (rows.status[positions] == IMPUTED).any():
                frame = source.read(spec.columns_of(key), positions)
                model = spec.plan(key, frame)
                donors = Variable(spec.target, frame[spec.target].dropna().drop_duplicates())
                data = ModelFrame(frame, [spec.target, *model.predictors]).data
                far = find_far(frame, spec.target, model.predictors, spec.person or spec.cluster)
                groups.append(_Group(key, positions, model, donors, digest(data), far))
                if spec.random_effects and len(rows.keys) > 1:
                    shared.add_group(spec.levels(frame), rows.status[positions] != IMPUTED)
            bar.update()
    return groups, shared


def _gather(
    groups: Sequence[_Group], values: Sequence[Mapping[str, Any]], rows: Rows, n_impute: int
) -> pd.DataFrame:
    """Return the imputed cells, by row position."""
    parts = [
        group.donors.as_given(value["values"], value["levels"]).set_axis(
            pd.Index(group.rows[rows.status[group.rows] == IMPUTED])
        )
        for group, value in zip(groups, values, strict=True)
    ]
    nothing = pd.DataFrame(index=pd.RangeIndex(0), columns=range(n_impute), dtype=float)
    return pd.concat(parts).sort_index() if parts else nothing


def _tabulate(rows: Rows, by: Sequence[str]) -> pd.DataFrame:
    def count(chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(rows.group[chosen & (rows.group >= 0)], minlength=len(rows.keys))

    counts = {name: count(rows.status == code) for code, name in enumerate(STATUSES)}
    donors = count(rows.modelled) - counts["imputed"]
    return pd.DataFrame(counts | {"donors": donors}, group_index(rows.keys, by))
