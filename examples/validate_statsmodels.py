"""statsmodels against R's glm: the same formula is not the same model."""

import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import rbridge as rb
from rbridge.validation import assert_matches, compare

births = rb.datasets.load("MASS", "birthwt")
births["weight"] = pd.Categorical.from_codes(births["low"], ["normal", "low"])
births["race"] = pd.Categorical.from_codes(births["race"] - 1, ["white", "black", "other"])

reference = rb.stats.glm("weight ~ lwt + race + smoke", births, family="binomial")

print("The same formula in both:")
naive = smf.glm("weight ~ lwt + race + smoke", births, family=sm.families.Binomial()).fit()
print(compare(reference, naive))

# R models the chance of a factor's second level, and statsmodels that of its first.
print("\nWith the outcome as 0 and 1, the estimates and their standard errors agree:")
port = smf.glm("low ~ lwt + race + smoke", births, family=sm.families.Binomial()).fit()
print(assert_matches(reference, port))

print("\nDeviance and AIC:")
ours = {"deviance": port.deviance, "aic": port.aic}
theirs = {"deviance": reference.stats.deviance, "aic": reference.stats.aic}
print(assert_matches(theirs, ours))
