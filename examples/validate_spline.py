"""A penalised spline in NumPy against mgcv, from mgcv's own design and penalty matrices."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

import rbridge as rb
from rbridge.validation import assert_matches, compare

crash = rb.datasets.load("MASS", "mcycle")
reference = rb.mgcv.gam("accel ~ s(times, k = 20)", crash, method="REML")

design = reference.design_matrix(crash)
terms = design.columns
penalty = reference.penalty_matrices()["s(times)"].reindex(terms, columns=terms, fill_value=0.0)
X, S, y = design.to_numpy(), penalty.to_numpy(), crash["accel"].to_numpy()


def coefficients(smoothing):
    return np.linalg.solve(X.T @ X + smoothing * S, X.T @ y)


def gcv(smoothing):
    edf = np.trace(np.linalg.solve(X.T @ X + smoothing * S, X.T @ X))
    return np.sum((y - X @ coefficients(smoothing)) ** 2) / (len(y) - edf) ** 2


def reml(smoothing):
    """Minus twice the restricted log-likelihood, with the variance profiled out."""
    beta, rank = coefficients(smoothing), np.linalg.matrix_rank(S)
    deviance = np.sum((y - X @ beta) ** 2) + smoothing * beta @ S @ beta
    log_determinant = np.linalg.slogdet(X.T @ X + smoothing * S)[1]
    df = len(y) - (len(S) - rank)
    return df * np.log(deviance) + log_determinant - rank * np.log(smoothing)


def fitted_by(criterion):
    best = minimize_scalar(lambda log: criterion(np.exp(log)), bracket=(-10, -5))
    return X @ coefficients(np.exp(best.x))


print("With the smoothing chosen by GCV:")
print(compare(reference.fitted_values, fitted_by(gcv), tolerance="optimizer"))

print("\nBy REML, as this fit was:")
print(assert_matches(reference.fitted_values, fitted_by(reml), tolerance="optimizer"))

print("\nAt mgcv's own smoothing parameter, only the algebra is left:")
port = pd.Series(coefficients(reference.smoothing_parameters["s(times)"]), terms)
print(assert_matches(reference.all_coefficients, port))
