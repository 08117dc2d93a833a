"""What the regressors and classifiers share."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rbridge.convert import is_sparse
from rbridge.modeling import Scale
from rbridge.sklearn.inputs import check_values, read_table, read_weights


class Supervised(BaseEstimator):
    """A subclass calls its wrapper in `_fit`, and keeps what that returns as `result_`."""

    _least_columns: ClassVar[int] = 1

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit in R. `y` and `sample_weight` go with the rows of `X` by position."""
        # Otherwise a failed fit would leave the last model under the new columns and classes.
        self.__dict__.pop("result_", None)
        y = validate_data(self, y=y)
        table = self._read(X, reset=True)
        check_consistent_length(table, y)
        weights = read_weights(sample_weight, len(y))
        self._fit(table, self._outcome(y, weights), weights)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def _read(self, X: Any, *, reset: bool) -> Any:
        table = read_table(self, X, reset=reset, least_columns=self._least_columns)
        if not is_sparse(table):
            check_values(self, self._used(table))
        return table

    def _values(self, X: Any, type: Scale) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self._predict(self._read(X, reset=False), type), dtype=float)

    def _used(self, frame: Any) -> Any:
        return frame

    def _outcome(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, table: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
        raise NotImplementedError

    def _predict(self, table: Any, type: Scale) -> Any:
        """One value for each row or, with more than two classes, a column for each class."""
        raise NotImplementedError


class Regressor(RegressorMixin, Supervised):
    def predict(self, X: Any) -> np.ndarray:
        """R's prediction on the scale of `y`."""
        return self._values(X, "response")

    def _outcome(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return y.astype(float)


class Classifier(ClassifierMixin, Supervised):
    """R sees each label as its position in `classes_`."""

    _for_more_classes: ClassVar[str] = "use scikit-learn's OneVsRestClassifier"

    def decision_function(self, X: Any) -> np.ndarray:
        """R's linear predictor: that of the second of two classes, or a column for each class."""
        return self._values(X, "link")

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        values = self._values(X, "response")
        return values if values.ndim == 2 else np.column_stack([1 - values, values])

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        link = self.decision_function(X)
        return self.classes_.take(link.argmax(axis=1) if link.ndim == 2 else link > 0)

    def _outcome(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y holds only one class, {classes.tolist()[0]!r}.")
        if len(classes) > 2 and not get_tags(self).classifier_tags.multi_class:
            raise ValueError(
                f"Only binary classification is supported. y holds {len(classes)} classes, so "
                f"{self._for_more_classes}."
            )
        for label in classes[np.bincount(codes, weights) == 0].tolist():
            raise ValueError(f"sample_weight is zero for the whole class {label!r}. Drop its rows.")
        self.classes_: np.ndarray = classes
        return codes
