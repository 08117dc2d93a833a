"""Reproduce "A Semiparametric Risk Score for Physical Activity" from the authors' NHANES data.

    python examples/risk_score.py          # small Monte Carlo sizes: about a minute
    python examples/risk_score.py --full   # about 20 minutes of CPU time

It writes one HTML file with Tables 1 to 4 and Figures 1 to 3, each published value beside ours.
Those follow the paper, under `rb.options(original=True)`. A last table has rbridge's own defaults.
"""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib import pyplot

import rbridge as rb
from rbridge.methods import risk_score
from rbridge.methods.risk_score import RiskScoreMcmc
from rbridge.results import HtmlReport

COVARIATES = ["Age", "Smoker", "White", "EduMoreThanHS", "BMI_Obese"]
COVARIATES += ["HealthMoreThanGood", "HealthLessThanGood"]
MODEL = {
    "outcome": "yr9_mort",
    "components": ["MVPA", "ASTP"],
    "covariates": COVARIATES,
    "population": "Gender",
    "reference": "Male",
}
SURVEY = {"weights": "wtmec4yr_adj_norm", "strata": "SDMVSTRA", "psu": "SDMVPSU", "seed": 1244}

# Estimate, SE and p-value.
TABLE_1 = {
    ("Male", "Age"): {"Profile": (0.08, 0.01, 0.00), "Bayes": (0.09, 0.01, 0.00)},
    ("Male", "Smoker"): {"Profile": (0.60, 0.18, 0.00), "Bayes": (0.60, 0.18, 0.00)},
    ("Male", "White"): {"Profile": (0.21, 0.15, 0.17), "Bayes": (0.23, 0.15, 0.12)},
    ("Male", "EduMoreThanHS"): {"Profile": (-0.21, 0.17, 0.22), "Bayes": (-0.20, 0.16, 0.20)},
    ("Male", "BMI_Obese"): {"Profile": (-0.09, 0.16, 0.57), "Bayes": (-0.09, 0.15, 0.56)},
    ("Male", "HealthMoreThanGood"): {"Profile": (-0.44, 0.17, 0.01), "Bayes": (-0.44, 0.17, 0.01)},
    ("Male", "HealthLessThanGood"): {"Profile": (0.18, 0.18, 0.34), "Bayes": (0.19, 0.17, 0.25)},
    ("Female", "(Slope)"): {"Profile": (-0.75, 0.16, 0.00), "Bayes": (-0.75, 0.14, 0.00)},
    ("Female", "Age"): {"Profile": (0.10, 0.01, 0.00), "Bayes": (0.10, 0.01, 0.00)},
    ("Female", "Smoker"): {"Profile": (0.65, 0.22, 0.00), "Bayes": (0.69, 0.23, 0.00)},
    ("Female", "White"): {"Profile": (0.29, 0.18, 0.11), "Bayes": (0.30, 0.18, 0.10)},
    ("Female", "EduMoreThanHS"): {"Profile": (-0.14, 0.16, 0.39), "Bayes": (-0.14, 0.17, 0.42)},
    ("Female", "BMI_Obese"): {"Profile": (-0.07, 0.16, 0.69), "Bayes": (-0.06, 0.17, 0.73)},
    ("Female", "HealthMoreThanGood"): {
        "Profile": (-0.42, 0.21, 0.04),
        "Bayes": (-0.44, 0.22, 0.04),
    },
    ("Female", "HealthLessThanGood"): {"Profile": (0.67, 0.17, 0.00), "Bayes": (0.66, 0.18, 0.00)},
}
TABLE_2 = {
    "Age": 0.768,
    "Age + MVPA": 0.792,
    "Age + ASTP": 0.806,
    "Age + MVPA + ASTP": 0.810,
    "Age + Profile": 0.824,
    "Age + Bayes": 0.824,
}
TABLE_3 = {
    "Profile": {"shared": (2486.6, 2721.8), "population-specific": (2527.4, 2889.2)},
    "Bayes": {"shared": (2483.3, 2706.4), "population-specific": (2518.5, 2856.2)},
}
# Mean estimate and coverage over 200 data sets, in the order of a study's `recovery`.
TABLE_4 = {
    "Profile": ([0.08, 0.55, -0.87, 0.09, 0.62], [0.96, 0.96, 0.98, 0.94, 0.96]),
    "Bayes": ([0.08, 0.54, -0.86, 0.09, 0.65], [0.96, 0.95, 0.96, 0.96, 0.95]),
}
HOSMER_LEMESHOW = {"Profile": 3.51, "Bayes": 4.35}


@dataclass(frozen=True)
class Sizes:
    bootstrap: int
    gain_replicates: int
    datasets: int
    dataset_replicates: int
    bayesian_datasets: int
    mcmc: RiskScoreMcmc
    dataset_mcmc: RiskScoreMcmc


SHORT = RiskScoreMcmc(n_adapt=0, n_burn=50, n_draws=500, thin=1)
QUICK = Sizes(40, 4, 4, 10, 2, SHORT, SHORT)
FULL = Sizes(
    300, 100, 100, 100, 10, RiskScoreMcmc(), RiskScoreMcmc(n_adapt=100, n_burn=100, thin=2)
)


def compare(published: float, ours: float, digits: int, noise: float = 0.0) -> dict[str, object]:
    """`noise` is how far Monte Carlo error alone may move the value, beyond its rounding."""
    distance = abs(ours - published) - 0.5 * 10**-digits
    verdict = "same" if distance <= 0 else "within noise" if distance <= noise else "differs"
    return {
        "published": f"{published:.{digits}f}",
        "ours": f"{ours:.{digits + 1}f}",
        "difference": f"{ours - published:+.{digits + 1}f}",
        "verdict": verdict,
    }


def table(rows: dict[tuple[str, ...], dict[str, object]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(list(rows)))


def per_year(term: str) -> float:
    return 0.01 if term == "Age" else 1.0


def table_1(fits: dict[str, risk_score.RiskScore]) -> pd.DataFrame:
    rows = {}
    for method, fit in fits.items():
        for (sex, term), published in TABLE_1.items():
            row, (estimate, se, p) = fit.coefficients.loc[(sex, term)], published[method]
            mean, unit = row["estimate"], per_year(term)
            rows[method, sex, term, "estimate"] = compare(estimate, mean * unit, 2, 0.045 * unit)
            rows[method, sex, term, "SE"] = compare(se, row["std_error"] * unit, 2, 0.045 * unit)
            # Two p-values agree for a reader if they fall on the same side of 0.05.
            agree = (p < 0.05) == (row["p_value"] < 0.05)
            rows[method, sex, term, "p"] = compare(p, row["p_value"], 2, 1 if agree else 0)
    return table(rows)


def table_2(data: pd.DataFrame, fits: dict[str, risk_score.RiskScore]) -> pd.DataFrame:
    columns = {
        name: data[name].clip(*data[name].quantile([0.05, 0.95])) for name in ("MVPA", "ASTP")
    }
    data = data.assign(**columns, **{method: fit.score for method, fit in fits.items()})
    rows = {}
    for model, published in TABLE_2.items():
        predictors = model.split(" + ")
        stats = risk_score.cv_auc(data, outcome="yr9_mort", predictors=predictors, **SURVEY).stats
        label = model + " score" * (predictors[-1] in fits)
        rows[label, "AUC"] = compare(published, stats.auc, 3, 0.001 * ("Bayes" in model))
        rows[label, "SE"] = compare(0.012, stats.std_error, 3)
    return table(rows)


def table_3(fits: dict[str, risk_score.RiskScore], checkpoint: Path | None) -> pd.DataFrame:
    rows = {}
    for method, fit in fits.items():
        folder = checkpoint and checkpoint / f"populations-{method}"
        ours = risk_score.compare_populations(fit, seed=1, checkpoint=folder).table
        for model, criteria in TABLE_3[method].items():
            for name, published in zip(("AIC", "BIC"), criteria, strict=True):
                noise = 0.95 * (method == "Bayes")
                rows[method, model, name] = compare(
                    published, ours.loc[model, name.lower()], 1, noise
                )
    return table(rows)


def table_4(studies: dict[str, risk_score.RiskScoreStudy]) -> pd.DataFrame:
    rows = {}
    for method, study in studies.items():
        n = study.curve_estimates.shape[1]
        # Two standard errors of the difference between our study and the paper's 200 data sets.
        spread = 2 * math.sqrt(1 / n + 1 / 200)
        for ((sex, term), row), mean, coverage in zip(
            study.recovery.iterrows(), *TABLE_4[method], strict=True
        ):
            unit = per_year(term)
            noise = spread * row["bias_std_error"] * math.sqrt(n) * unit
            key = (method, sex, f"{term} (truth {row['truth'] * unit:.2f})")
            rows[*key, "mean"] = compare(mean, row["mean"] * unit, 2, noise)
            rows[*key, "coverage"] = compare(
                coverage, row["coverage"], 2, spread * math.sqrt(0.95 * 0.05)
            )
    return table(rows)


def values_in_the_text(fits: dict[str, risk_score.RiskScore]) -> pd.DataFrame:
    rows = {}
    for method, fit in fits.items():
        rows[method, "Hosmer-Lemeshow"] = compare(
            HOSMER_LEMESHOW[method], fit.hosmer_lemeshow().statistic, 2
        )
        ranges = fit.significant_ranges()
        rising, falling = (ranges[ranges["direction"] == way] for way in ("rising", "falling"))
        # The paper reads these off its figure, as "around 12.5" and "0.3".
        rows[method, "MVPA rises until"] = compare(
            12.5, rising.loc[["MVPA"], "end"].iloc[0], 1, 1.5
        )
        rows[method, "ASTP falls from"] = compare(0.3, falling.loc[["ASTP"], "start"].iloc[0], 1)
    return table(rows)


def with_the_defaults(data: pd.DataFrame, sizes: Sizes, checkpoint: Path | None) -> pd.DataFrame:
    def kept(stage: str) -> dict[str, Path | None]:
        return {"checkpoint": checkpoint and checkpoint / f"default-{stage}"}

    resampling = {"bootstrap": sizes.bootstrap, "seed": 4428967, **kept("bootstrap")}
    fit = risk_score.fit(data, **MODEL, engine="fast", **resampling)
    gain = fit.auc_gain(
        data, baseline=["Age"], bootstrap=sizes.gain_replicates, **SURVEY, **kept("gain")
    )
    comparison = risk_score.compare_populations(fit, seed=1, **kept("populations"))
    shared, own = comparison.table["held_out_log_likelihood"]
    values = {
        "AUC of age": f"{gain.fold_aucs['without_score'].mean():.3f}",
        "AUC of age and score": f"{gain.fold_aucs['with_score'].mean():.3f}",
        "Gain": "{gain:.3f} (SE {std_error:.3f}, p = {p_value:.1g})".format(**dict(gain.stats)),
        "Best score": comparison.best,
        "Held-out log-likelihood, shared less specific": (
            f"{shared - own:.1f} (SE {comparison.std_error:.1f})"
        ),
    }
    for name, (start, end, direction) in fit.significant_ranges().iterrows():
        values[f"{name} from {start:.3g} to {end:.3g}"] = direction
    return pd.Series(values).to_frame("ours")


def two_rows(plots: dict[str, object]) -> pyplot.Figure:
    figure = pyplot.figure(figsize=(9, 7), layout="constrained")
    for part, (method, plot) in zip(figure.subfigures(2), plots.items(), strict=True):
        plot(part.subplots(1, 2))
        part.suptitle(method)
    return figure


def main(sizes: Sizes, output: Path, checkpoint: Path | None) -> None:
    def kept(stage: str) -> dict[str, Path | None]:
        return {"checkpoint": checkpoint and checkpoint / stage}

    data = rb.datasets.nhanes_mortality()
    gamm = risk_score.fit(data, **MODEL)
    print(f"AIC {gamm.stats.aic:.1f}, BIC {gamm.stats.bic:.1f}", flush=True)

    fits = {
        "Profile": risk_score.fit(
            data,
            **MODEL,
            engine="fast",
            bootstrap=sizes.bootstrap,
            seed=4428967,
            **kept("bootstrap"),
        ),
        "Bayes": risk_score.fit(
            data, **MODEL, method="bayes", mcmc=sizes.mcmc, seed=1, **kept("chains")
        ),
    }
    honest = fits["Profile"].cross_validate(data, baseline=["Age"], **SURVEY).stats
    gain = (
        fits["Profile"]
        .auc_gain(data, baseline=["Age"], bootstrap=sizes.gain_replicates, **SURVEY, **kept("gain"))
        .stats
    )
    studies = {
        "Profile": risk_score.simulation_study(
            data,
            n_datasets=sizes.datasets,
            bootstrap=sizes.dataset_replicates,
            engine="fast",
            seed=2022,
            **kept("profile-study"),
        ),
        "Bayes": risk_score.simulation_study(
            data,
            n_datasets=sizes.bayesian_datasets,
            method="bayes",
            mcmc=sizes.dataset_mcmc,
            seed=2022,
            **kept("bayes-study"),
        ),
    }

    report = HtmlReport("A semiparametric risk score for physical activity, reproduced")
    report.text(
        f"{len(data):,} NHANES participants, R {gamm.provenance.r_version}. "
        f"{sizes.bootstrap} bootstrap replicates with the fast engine, and {sizes.mcmc.n_draws:,} "
        f"posterior draws thinned by {sizes.mcmc.thin} (largest R-hat "
        f"{fits['Bayes'].stats.max_r_hat:.2f}). 'same' means equal to the published digits, and "
        "'within noise' within the allowance that each table states."
    )
    if sizes is QUICK:
        report.text("These are quick sizes, so Monte Carlo figures are rough. Use --full for more.")
    for result in (*fits.values(), *studies.values()):
        for warning in result.warnings:
            report.text(f"Warning: {warning}")

    def section(title: str, note: str, comparison: pd.DataFrame) -> None:
        report.heading(title).text(note).table(comparison)
        print(f"\n{title}\n{note}\n{comparison.to_string()}")

    section(
        "Table 1: coefficients",
        "Age is per year. Profile estimates are bootstrap means, as in the paper, whose seed is "
        "unknown. The allowance is 0.05, for Age 0.0005 beyond its rounding, and for a p-value "
        "the same side of 0.05.",
        table_1(fits),
    )
    section(
        "Table 2: survey-weighted cross-validated AUC",
        "As in the paper, these scores were fitted to all rows, test folds included. Refitted in "
        f"each training fold, score and age give {honest.auc:.3f} (SE {honest.std_error:.3f}). "
        f"Its gain over age alone in {sizes.gain_replicates} replicates is {gain.gain:.3f} (SD "
        f"{gain.std_error:.3f}, p = {gain.p_value:.1g}; published: p < 0.001). The allowance for "
        "the Bayesian score is 0.001.",
        table_2(data, fits),
    )
    section(
        "Table 3: one score or one for each sex",
        "The profile rows use mgcv::gamm. The allowance for the Bayesian rows is 1.0.",
        table_3({**fits, "Profile": gamm}, checkpoint),
    )
    section(
        "Table 4: simulation",
        f"{sizes.datasets} data sets of {sizes.dataset_replicates} replicates, and "
        f"{sizes.bayesian_datasets} Bayesian ones of {sizes.dataset_mcmc.n_draws:,} draws thinned "
        f"by {sizes.dataset_mcmc.thin}; the paper has 200 of each. The allowance is two "
        "standard errors of the difference between the studies.",
        table_4(studies),
    )
    section(
        "Values in the paper's text",
        "Hosmer-Lemeshow uses plain deciles of the fitted risk, which do not give the published "
        "statistics; none rejects the model. The allowance for MVPA is 1.5 minutes.",
        values_in_the_text(fits),
    )
    with rb.options(original=False):
        section(
            "With rbridge's defaults",
            "Folds and resamples keep PSUs whole, the score is judged on people whom it has not "
            "seen, and bands allow for smoothing bias.",
            with_the_defaults(data, sizes, checkpoint),
        )
    for title, plots in {
        "Figure 1: the score's components": {name: fit.plot for name, fit in fits.items()},
        "Figure 2: their derivatives": {name: fit.plot_derivatives for name, fit in fits.items()},
        "Figure 3: simulated curves": {name: study.plot for name, study in studies.items()},
    }.items():
        report.heading(title).figure(two_rows(plots), title)
    report.save(output)
    print(f"\nThe report is in {output}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true", help="use the full Monte Carlo sizes")
    parser.add_argument("--output", type=Path, default=Path("risk_score.html"))
    parser.add_argument("--checkpoint", type=Path, help="a folder from which a run can resume")
    arguments = parser.parse_args()
    with rb.options(original=True):
        main(FULL if arguments.full else QUICK, arguments.output, arguments.checkpoint)
