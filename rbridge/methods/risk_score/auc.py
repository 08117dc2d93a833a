"""Survey-weighted cross-validated AUC, and the test of a gain in it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbridge.checks import check_count
from rbridge.convert import as_frame
from rbridge.methods.risk_score.sample import (
    Sample,
    complete_rows,
    model_rows,
    plain_columns,
)
from rbridge.methods.risk_score.settings import RiskScoreSettings
from rbridge.modeling import (
    as_names,
    ask_r,
    pick_column,
    public,
    row_values,
    spread_rows,
)
from rbridge.modeling.resampling import resample
from rbridge.modeling.rows import zeros_and_ones
from rbridge.results import PerRow, Result, Stats, Summary
from rbridge.runtime.calls import run
from rbridge.runtime.jobs import Jobs, draw_seeds


class AucStats(Stats):
    """`auc` is the mean over the folds, and `std_error` their SD over the root of their number."""

    auc: float
    std_error: float


class CrossValidatedAuc(Result):
    """`fold_aucs` has each test fold's weighted AUC, and `folds` each row's fold."""

    model: str
    stats: AucStats
    fold_aucs: pd.Series
    folds: PerRow[pd.Series]

    def _summarise(self) -> Summary:
        stats = self.stats
        facts = {
            "AUC": stats.auc,
            "SE": stats.std_error,
            "folds": len(self.fold_aucs),
            "n": stats.n_obs,
        }
        return Summary(
            f"Cross-validated AUC of {self.model}", facts, next_steps=".stats, .fold_aucs"
        )


class AucGainStats(Stats):
    """`statistic` is the replicates' mean `gain` over their SD; `p_value` is two-sided."""

    gain: float
    std_error: float
    statistic: float
    p_value: float


class AucGain(Result):
    """`replicates` has each one's AUC without and with the score, or NaN if it is in `failures`."""

    model: str
    stats: AucGainStats
    replicates: pd.DataFrame
    failures: dict[int, str]

    def _summarise(self) -> Summary:
        stats = self.stats
        facts = {
            "gain": stats.gain,
            "SE": stats.std_error,
            "z": stats.statistic,
            "p": stats.p_value,
        }
        return Summary(
            f"Gain in cross-validated AUC from the score in {self.model}",
            {**facts, "replicates": len(self.replicates)},
            notes=["Each replicate's score saw its test folds; cross_validate keeps them apart."],
            next_steps=".stats, .replicates",
        )


class Survey:
    """An outcome, predictors and a sampling design, for the rows that have them all."""

    def __init__(
        self,
        data: Any,
        outcome: str,
        predictors: Sequence[str],
        weights: Any,
        strata: Any,
        psu: Any,
    ) -> None:
        self.source, self.outcome, self.names = as_frame(data), outcome, as_names(predictors)
        if outcome in self.names:
            raise ValueError(f"The outcome {outcome!r} cannot also be a predictor.")
        self.predictors = plain_columns(self.source, self.names)
        self.design = pd.DataFrame(
            {
                "y": zeros_and_ones(pick_column(self.source, outcome), f"The outcome {outcome!r}"),
                "weight": self._weights(weights),
                "stratum": self._groups(strata, "strata", 0),
                "psu": self._groups(psu, "psu", np.arange(len(self.source))),
            }
        )
        labelled = self.design.set_axis([outcome, "weights", "strata", "psu"], axis="columns")
        self.complete = complete_rows(labelled) & complete_rows(self.predictors)

    def inputs(self, rows: np.ndarray) -> dict[str, Any]:
        return {
            "sample": self.design[rows],
            "predictors": model_rows(self.predictors[rows], self.names).data,
        }

    def describe(self, *more: str) -> str:
        return f"{self.outcome} ~ {' + '.join([*self.names, *more]) or 1}"

    def _weights(self, weights: Any) -> np.ndarray:
        if weights is None:
            return np.ones(len(self.source))
        given = row_values(self.source, weights, "weights").to_frame("weights")
        values = plain_columns(given, ["weights"], ["weights"])["weights"].to_numpy()
        if (values < 0).any():
            raise ValueError(f"weights must not be negative, but holds {np.nanmin(values)}.")
        # Rows of weight zero stand for nobody, and a fold of them alone would have no AUC.
        return np.where(values > 0, values, np.nan)

    def _groups(self, labels: Any, argument: str, default: Any) -> Any:
        if labels is None:
            return default
        codes, _ = row_values(self.source, labels, argument).factorize()
        return np.where(codes < 0, np.nan, codes)

    def result(self, rows: np.ndarray, folds: Any, aucs: Any, model: str) -> dict[str, Any]:
        fold_aucs = pd.Series(aucs, pd.RangeIndex(1, len(aucs) + 1, name="fold"), name="auc")
        every_row = spread_rows(folds, rows)
        return {
            "model": model,
            "stats": AucStats(
                n_obs=rows.sum(),
                n_dropped=(~rows).sum(),
                auc=fold_aucs.mean(),
                std_error=fold_aucs.std() / math.sqrt(len(fold_aucs)),
            ),
            "fold_aucs": fold_aucs,
            "folds": pd.Series(every_row, self.source.index, name="fold").astype("Int64"),
        }


@public
def cv_auc(
    data: Any,
    *,
    outcome: str,
    predictors: Sequence[str],
    weights: Any = None,
    strata: Any = None,
    psu: Any = None,
    n_folds: int = 10,
    seed: int | None = None,
) -> CrossValidatedAuc:
    """The survey-weighted, cross-validated AUC of a logistic model of ordinary columns.

    Each training fold is fitted by quasi-binomial `survey::svyglm`, and each test fold scored by
    its weighted AUC. The folds depend only on the outcome and the seed, so models compare fairly.
    A score that is passed as a column has seen the test folds; `fit.cross_validate` avoids that.

    Parameters
    ----------
    weights, strata, psu
        Column names or arrays. PSUs are nested in strata. Rows of weight zero count as dropped.

    Examples
    --------
    >>> from rbridge.methods import risk_score
    >>> data = risk_score.simulate(seed=1)
    >>> result = risk_score.cv_auc(data, outcome="event", predictors=["Age"], seed=1244)
    >>> len(result.fold_aucs)
    10
    """
    n_folds = check_count(n_folds, "n_folds", least=2)
    survey = Survey(data, outcome, predictors, weights, strata, psu)
    inputs = survey.inputs(survey.complete)
    sent = {**inputs, "n_folds": n_folds}
    answer = ask_r("risk_cv_auc", sent, packages=["survey"], seed=seed)
    fields = survey.result(survey.complete, answer["fold"], answer["auc"], survey.describe())
    return CrossValidatedAuc(**fields, **answer.result_fields(inputs))


def cross_validate(
    survey: Survey, settings: RiskScoreSettings, n_folds: int, seed: int | None, jobs: Jobs
) -> CrossValidatedAuc:
    n_folds = check_count(n_folds, "n_folds", least=2)
    sample = Sample(survey.source, settings, survey.complete)
    inputs, seed = survey.inputs(sample.complete), jobs.seed(seed)
    folds = run("risk_folds", {"y": inputs["sample"]["y"], "n_folds": n_folds}, seed=seed)
    runs = jobs.run(
        "risk_cv_task",
        [{"k": k} for k in range(1, n_folds + 1)],
        label="Folds",
        shared={**sample.inputs, **inputs, "fold": folds},
        packages=[*settings.packages(), "survey"],
        seeds=draw_seeds(n_folds, seed),
        task_bytes=sample.task_bytes(),
    )
    return CrossValidatedAuc(
        **survey.result(sample.complete, folds, runs.values, survey.describe("refitted score")),
        provenance=sample.provenance(runs.session, "risk_cv_task", seed, inputs),
        warnings=runs.warnings,
    )


def gain(
    survey: Survey,
    settings: RiskScoreSettings,
    n_folds: int,
    bootstrap: int,
    seed: int | None,
    jobs: Jobs,
) -> AucGain:
    n_folds = check_count(n_folds, "n_folds", least=2)
    bootstrap = check_count(bootstrap, "bootstrap", least=2)
    sample = Sample(survey.source, settings, survey.complete)
    inputs, seed = survey.inputs(sample.complete), jobs.seed(seed)
    runs = resample(
        jobs,
        "risk_gain_task",
        bootstrap,
        seed=seed,
        label="Gain in AUC",
        shared={**sample.inputs, **inputs, "n_folds": n_folds},
        packages=[*settings.packages(), "survey"],
        task_bytes=sample.task_bytes(),
    )
    pairs = [(np.nan, np.nan) if pair is None else tuple(pair) for pair in runs.values]
    table = pd.DataFrame(pairs, columns=["without_score", "with_score"]).rename_axis("replicate")
    gains = table["gain"] = table["with_score"] - table["without_score"]
    # The replicates' SD is already the gain's standard error, so it is not divided by their number.
    statistic = gains.mean() / gains.std()
    return AucGain(
        model=survey.describe("score"),
        stats=AucGainStats(
            **sample.counts(),
            gain=gains.mean(),
            std_error=gains.std(),
            statistic=statistic,
            p_value=math.erfc(abs(statistic) / math.sqrt(2)),
        ),
        replicates=table,
        failures=runs.failures,
        provenance=sample.provenance(runs.session, "risk_gain_task", seed, inputs),
        warnings=runs.warnings,
    )
