"""scikit-learn's L1 logistic regression against glmnet: the penalty is on another scale."""

from sklearn.linear_model import LogisticRegression

import rbridge as rb
from rbridge.validation import assert_matches, compare

PENALTY = 0.02

pima = rb.datasets.load("MASS", "Pima.tr")
x, y = pima.drop(columns="type"), (pima["type"] == "Yes").astype(int)

# glmnet's default threshold stops too early for six digits.
reference = rb.glmnet.glmnet(x, y, family="binomial", lambda_=[PENALTY], thresh=1e-16)

print("With C = 1 / lambda:")
naive = LogisticRegression(l1_ratio=1, C=1 / PENALTY, solver="liblinear", random_state=0).fit(x, y)
print(compare(reference.coef(PENALTY), naive))

# glmnet averages the loss over rows, and penalises columns scaled by their population SD.
# liblinear would penalise the intercept too, which saga does not.
print("\nWith C = 1 / (n * lambda), on standardised columns:")
scaled = (x - x.mean()) / x.std(ddof=0)
port = LogisticRegression(
    l1_ratio=1, C=1 / (len(x) * PENALTY), solver="saga", tol=1e-12, max_iter=10_000, random_state=0
).fit(scaled, y)
slopes = port.coef_[0] / x.std(ddof=0)
coefficients = {"Intercept": port.intercept_[0] - slopes @ x.mean(), **slopes}
print(assert_matches(reference.coef(PENALTY), coefficients))

print("\nPredicted probabilities:")
risks = reference.predict(x, PENALTY, type="response")
print(assert_matches(risks, port.predict_proba(scaled)[:, 1]))
