"""Poisson regression on categorical predictors, by iteratively reweighted least squares."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import xlogy


@dataclass
class PoissonFit:
    levels: dict[str, list[str]]
    estimates: pd.Series
    std_errors: pd.Series
    deviance: float

    def predict(self, data: pd.DataFrame) -> pd.Series:
        return np.exp(design(data, self.levels) @ self.estimates)


def design(data: pd.DataFrame, levels: dict[str, list[str]]) -> pd.DataFrame:
    """Treatment contrasts, named as patsy names them."""
    dummies = {
        f"{name}[T.{level}]": data[name] == level for name in levels for level in levels[name][1:]
    }
    return pd.DataFrame({"Intercept": 1.0, **dummies}).astype(float)


def fit_poisson(data: pd.DataFrame, outcome: str, predictors: list[str]) -> PoissonFit:
    levels = {name: list(data[name].cat.categories) for name in predictors}
    table = design(data, levels)
    x, y = table.to_numpy(), data[outcome].to_numpy(float)
    mean, deviance = y + 0.1, np.inf
    for _ in range(25):
        information = x.T @ (mean[:, None] * x)
        beta = np.linalg.solve(information, x.T @ (mean * np.log(mean) + y - mean))
        mean = np.exp(x @ beta)
        previous, deviance = deviance, 2 * np.sum(xlogy(y, y / mean) - (y - mean))
        if abs(deviance - previous) < 1e-8 * (deviance + 0.1):
            break
    else:
        raise RuntimeError("The fit did not converge.")
    estimates = pd.Series(beta, table.columns)
    std_errors = pd.Series(np.sqrt(np.diag(np.linalg.inv(information))), table.columns)
    return PoissonFit(levels, estimates, std_errors, deviance)
