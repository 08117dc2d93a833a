"""Impute one column, group by group."""

import os
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.convert import digest
from rbridge.methods.imputation.model import (
    ImputationModel,
    LazyTasks,
    Predictors,
    Specification,
    areg_settings,
    in_group,
    task_bytes,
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
from rbridge.modeling import ModelFrame, as_names, make_provenance, public
from rbridge.progress import progress_bar
from rbridge.runtime.calls import emit_warnings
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


@public
def impute(
    data: Any,
    *,
    target: str,
    predictors: Predictors,
    by: str | Sequence[str] | None = None,
    cluster: str | Sequence[str] | None = None,
    zero_when: str | None = None,
    exclude: Any = None,
    n_impute: int = 5,
    match: Match = "closest",
    pmmtype: PmmType = 2,
    tlinear: bool = False,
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
    """Multiply impute one column with `aregImpute`, separately in each group.

    Parameters
    ----------
    data
        A frame, or the path of a Parquet file or folder, which is read one group at a time.
    predictors
        Column names; or a mapping or function from a group's value (a tuple, for several `by`
        columns) to its names. Numbers enter as splines, so make codes categorical.
    cluster
        The columns that identify a cluster. One without donors is imputed as an average one.
    zero_when
        Where this column is 0, a missing target is 0. Such rows stay out of the model.
    exclude
        A boolean column or array. Those rows neither give nor receive values.
    match, pmmtype, tlinear, nk, far_recipients, r_args
        As in `rb.hmisc.areg_impute`. The defaults are the paper's, not R's.
    linear
        Numbers that enter as straight lines. Those too tied for a spline do so anyway.
    output
        A Parquet file to write, as `Imputations.write_parquet` does.
    seed
        R draws a seed for each group from it. Without `by`, it is the seed of the only group.
    n_jobs, executor, checkpoint
        Where the groups run, and a folder that keeps finished ones. None changes the result.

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
    given = {"n.impute": n_impute, "match": match, "pmmtype": pmmtype, "tlinear": tlinear, "nk": nk}
    settings, n_impute = areg_settings(given, r_args), int(n_impute)
    if far_recipients == "first" and match != "weighted":
        raise ValueError("far_recipients applies only to match='weighted'. Drop it, or set that.")
    spec = Specification(target, predictors, as_names(cluster), as_names(linear), settings)
    source, jobs, by = open_source(data), Jobs(n_jobs, executor, checkpoint), as_names(by)
    if output is not None:
        check_output(output, source)
        source.check_free(Imputations.output_columns(target, n_impute))
    rows = classify(source, target, by, zero_when, exclude)
    groups = _plan(spec, source, rows)
    notes = [
        f"{in_group(group.key)}{name!r} is {reason}, and is left out of the model."
        for group in groups
        for name, reason in group.model.dropped.items()
    ]
    emit_warnings(notes)

    seed = jobs.seed(seed)
    seeds = dict(zip(rows.keys, draw_seeds(len(rows.keys), seed) if by else [seed], strict=True))
    outcomes = jobs.run(
        "imputation_group",
        LazyTasks(
            groups,
            lambda g: spec.task(g.key, g.model, source.read(spec.columns_of(g.key), g.rows)),
        ),
        label="Imputing groups",
        shared={"repair": repairs(far_recipients)},
        packages=["Hmisc"],
        seeds=[seeds[group.key] for group in groups],
        task_bytes=max((task_bytes(group.model, len(group.rows)) for group in groups), default=0),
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
    result = Imputations(
        provenance=make_provenance(
            outcomes.session,
            call=f"Hmisc::aregImpute({spelt}) in {len(groups)} groups",
            seed=seed,
            data=[group.data_hash for group in groups],
        ),
        warnings=(*notes, *outcomes.warnings),
        target=target,
        cluster=spec.cluster,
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


def _plan(spec: Specification, source: Source, rows: Rows) -> list[_Group]:
    """The groups that have something to impute."""
    source.check_present(spec.all_columns(rows.keys))
    groups = []
    with progress_bar("Checking groups", len(rows.keys)) as bar:
        for key, positions in zip(rows.keys, rows.by_group(), strict=True):
            if (rows.status[positions] == IMPUTED).any():
                frame = source.read(spec.columns_of(key), positions)
                model = spec.plan(key, frame)
                donors = Variable(spec.target, frame[spec.target].dropna().drop_duplicates())
                data = ModelFrame(frame, [spec.target, *model.predictors]).data
                groups.append(_Group(key, positions, model, donors, digest(data)))
            bar.update()
    return groups


def _gather(
    groups: Sequence[_Group], values: Sequence[Mapping[str, Any]], rows: Rows, n_impute: int
) -> pd.DataFrame:
    """The imputed cells, by row position."""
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
