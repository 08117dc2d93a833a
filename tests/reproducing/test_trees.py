"""The trees that review doubtful numbers."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingClassifier


def test_a_forest_gives_the_probabilities_that_scikit_learn_does(monkeypatch):
    fitting = runpy.run_path(str(Path(__file__).parents[2] / "scripts/articles/fitting.py"))
    generator, models = np.random.default_rng(0), []
    traits = pd.DataFrame(generator.integers(0, 9, (300, 3)), columns=list("abc"), dtype="float32")
    is_meant = traits["a"] - traits["c"] + generator.normal(size=300) > 2
    kinds = generator.choice(["computed", "beside a slip"], 300)
    fit = GradientBoostingClassifier.fit
    monkeypatch.setattr(
        GradientBoostingClassifier, "fit", lambda *given: models.append(fit(*given)) or models[0]
    )
    forest = fitting["fitted_forest"](traits.assign(is_meant=is_meant, example=kinds))
    found = forest.probabilities(list("cab"), traits[list("cab")].to_numpy())
    assert_allclose(found, models[0].predict_proba(traits.to_numpy())[:, 1], atol=1e-3)
