"""scikit-learn's gradient boosting against gbm: depth means another thing, and gbm bags."""

from sklearn.ensemble import GradientBoostingClassifier

import rbridge as rb
from rbridge.validation import assert_matches, compare, seed_spread

pima = rb.datasets.load("MASS", "Pima.tr")
x, y = pima.drop(columns="type"), (pima["type"] == "Yes").astype(int)


def in_r(seed=1, **settings):
    fit = rb.gbm.gbm(
        "diabetic ~ .",
        x.assign(diabetic=y),
        distribution="bernoulli",
        n_trees=50,
        interaction_depth=3,
        seed=seed,
        **settings,
    )
    return fit.predict(x, n_trees=50, type="response")


def in_python(**settings):
    fit = GradientBoostingClassifier(n_estimators=50, random_state=0, **settings).fit(x, y)
    return fit.predict_proba(x)[:, 1]


print("With max_depth = interaction_depth:")
print(compare(in_r(), in_python(max_depth=3)))

# interaction_depth counts splits, and a leaf holds at least 10 rows.
same_trees = {"max_depth": None, "max_leaf_nodes": 3 + 1, "min_samples_leaf": 10}
print("\nWith the same trees, and no bagging:")
print(assert_matches(in_r(bag_fraction=1), in_python(**same_trees)))

# The two draw other rows, so they can only be as close as R is to itself.
print("\nWith gbm's default of half the rows for each tree:")
print(assert_matches(in_r(), in_python(subsample=0.5, **same_trees), tolerance=seed_spread(in_r)))
