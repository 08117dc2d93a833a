"""Whether the populations can share one score."""

import os
from concurrent.futures import Executor

import pandas as pd

from rbridge.methods.risk_score.results import RiskScore
from rbridge.methods.risk_score.sample import Sample
from rbridge.modeling import public
from rbridge.results import Result, Summary
from rbridge.runtime.jobs import Jobs, draw_seeds


class PopulationComparison(Result):
    """`table` has the rows "shared" and "population-specific". Lower criteria are better."""

    table: pd.DataFrame

    def _summarise(self) -> Summary:
        best = self.table[["aic", "bic"]].idxmin()
        return Summary(
            "One shared score against a score for each population",
            tables={"Models": self.table.round(1).astype(str)},
            notes=[f"AIC prefers the {best['aic']} score, and BIC the {best['bic']} score."],
        )


@public
def compare_populations(
    fit: RiskScore,
    *,
    seed: int | None = None,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> PopulationComparison:
    """Compare a fit, by AIC and BIC, with a separate fit for each of its populations.

    The separate fits keep the pooled clipping and scaling. By profile likelihood they keep the
    pooled knots too; Bayesian ones build their bases from their own rows.

    Examples
    --------
    >>> from rbridge.methods import risk_score
    >>> fit = risk_score.fit(
    ...     risk_score.simulate(seed=1), outcome="event", components=["MVPA", "ASTP"],
    ...     population="Gender", engine="fast")
    >>> risk_score.compare_populations(fit).table["n_parameters"].tolist()
    [25, 46]
    """
    if not isinstance(fit, RiskScore):
        raise TypeError(
            f"compare_populations takes a fitted risk score, not a {type(fit).__name__}."
        )
    n_populations = len(fit.populations)
    if n_populations < 2:
        raise ValueError("compare_populations needs a fit with at least two populations.")
    sample, jobs = Sample(fit.model_frame, fit.settings), Jobs(n_jobs, executor, checkpoint)
    seed = jobs.seed(fit.provenance.seed if seed is None else seed)
    runs = jobs.run(
        "risk_population_task",
        [{"k": k} for k in range(1, n_populations + 1)],
        label="Populations",
        shared=sample.inputs,
        packages=fit.settings.packages(),
        seeds=draw_seeds(n_populations, seed),
        task_bytes=sample.task_bytes(),
    )
    models = {
        "shared": fit.stats.model_dump(),
        "population-specific": {
            name: sum(own[name] for own in runs.values) for name in runs.values[0]
        },
    }
    table = pd.DataFrame(list(models.values()), list(models), ["log_likelihood", "n_parameters"])
    criteria = sample.criteria(table["log_likelihood"], table["n_parameters"])
    return PopulationComparison(
        table=table.assign(**criteria).rename_axis("score"),
        provenance=sample.provenance(runs.session, "risk_population_task", seed),
        warnings=runs.warnings,
    )
