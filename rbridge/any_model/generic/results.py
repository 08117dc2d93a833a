"""The result of a model that has no wrapper."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from rbridge.any_model.generic.inputs import as_meant
from rbridge.convert import as_frame, to_node
from rbridge.convert.aliases import apply_aliases
from rbridge.convert.from_r import is_numbers
from rbridge.convert.nodes import RList, attribute
from rbridge.convert.records import as_records, without_extras
from rbridge.modeling import Answer, EachRow, Model, r_arguments
from rbridge.modeling.columns import Column, pick_column, with_text_labels
from rbridge.plots.intervals import plot_intervals
from rbridge.results import LikelihoodStats, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class FitStats(LikelihoodStats):
    """A count that R does not give is None."""

    n_obs: int | None  # type: ignore[assignment]
    n_dropped: int | None  # type: ignore[assignment]
    df_residual: float


class Fit(Model):
    """A model of any R package. A number that the package does not give is NaN.

    Attributes
    ----------
    coefficients
        The fixed effects. In a model of several parts, such as a count part and a zero part, the
        column `part` names each row's part, and the index is `part_term`.
    variance_components
        The standard deviations and correlations of random effects, by `part`, `group` and `term`.
    smooths
        For a model of mgcv, the degrees of freedom and the test of each smooth.
    notes
        What rbridge could not read of the model. `r_summary()` has all that R prints.
    """

    formula: str
    r_class: tuple[str, ...]
    coefficients: pd.DataFrame
    covariance: pd.DataFrame
    variance_components: pd.DataFrame
    stats: FitStats
    fitted_values: EachRow[pd.Series | pd.DataFrame]
    residuals: EachRow[pd.Series | pd.DataFrame]
    notes: tuple[str, ...] = ()
    smooths: pd.DataFrame | None = None

    def predict(self, data: Any, /, **arguments: Any) -> pd.Series | pd.DataFrame:
        """The package's own `predict`, on the frame's index. Several values a row make a frame.

        `arguments` are those of its `predict` method, such as `type="response"`.
        """
        data = without_extras(data, (column.name for column in self.columns.columns))
        if not ((records := as_records(data)) and self.columns.predictors):
            data = with_text_labels(as_frame(data))
        given = {str(name) for row in records or [data] for name in row}
        names = list(self.columns.predictors)
        while True:
            answer, index = self._predicted(data, given, names, arguments)
            node = answer.node
            assert isinstance(node, RList)
            if "class" in node.attributes:
                break
            # By trying the model's own rows, R finds that it reads a `curveid`, or the outcome.
            for name in answer.value:
                pick_column(as_frame(data), name)
            if set(answer.value) <= set(names):
                raise ValueError(f"To predict, this model needs the columns {list(answer.value)}.")
            names += answer.value
        if len(node.items) == 1 and is_numbers(node.items[0]):
            return answer.prediction(index, attribute(node, "names")[0])
        table: pd.DataFrame = answer.value.set_axis(index)
        return table.iloc[:, 0].rename("prediction") if table.shape[1] == 1 else table

    def _predicted(
        self, data: Any, given: set[str], names: Sequence[str], arguments: dict[str, Any]
    ) -> tuple[Answer, pd.Index]:
        """R's table, or the further columns that it asks for. `given` names those of `data`."""
        # With arguments such as re_form or allow_new_levels, only R knows what it needs.
        absent = [name for name in names if name not in given] if arguments else []
        present = [name for name in names if name not in absent]
        known = {column.name for column in self.columns.columns}
        more = (Column(name=name, alias=name, kind="any") for name in names if name not in known)
        columns = self.columns.model_copy(update={"columns": (*self.columns.columns, *more)})
        rows, index = columns.new_data(data, present, new_levels=names if arguments else ())
        if not self.formula and not self.columns.predictors:
            # Only R knows what a model without a formula reads.
            rows = to_node(data.reset_index(drop=True))  # type: ignore[assignment]
        meant = {key: as_meant(key, value, given) for key, value in arguments.items()}
        needed = [columns[name] for name in absent if columns[name].kind != "optional"]
        answer = self._answer(
            "generic_predict",
            newdata=rows,
            arguments=apply_aliases(r_arguments(meant), self.columns.aliases()),
            absent=[column.alias for column in needed],
        )
        return answer, index

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each coefficient but the intercepts, with its interval."""
        table = self.coefficients
        shown = table[~table.index.astype(str).str.contains(r"(?:Intercept\)?|intrcpt)$")]
        return plot_intervals(shown if len(shown) else table, "Coefficient", ax, reference=0)

    @classmethod
    def _derived(cls, reply: dict[str, Any], inputs: Any) -> dict[str, Any]:
        counts = {name: None for name in ("n_obs", "n_dropped") if pd.isna(reply["stats"][name])}
        by_row = {"stats": reply["stats"] | counts}
        for name in ("fitted_values", "residuals"):
            values = reply[name]
            values = values.iloc[:, 0].rename(name) if values.shape[1] == 1 else values
            by_row[name] = inputs.spread(values)
        return by_row

    def _summarise(self) -> Summary:
        def brief(table: pd.DataFrame) -> pd.DataFrame:
            return table.drop(columns="part") if table["part"].nunique() < 2 else table

        return Summary(
            f"{self.r_class[0]}: {self.formula or self.provenance.call}",
            {
                "n": self.stats.n_obs or "unknown",
                "AIC": None if pd.isna(self.stats.aic) else self.stats.aic,
            },
            {
                "Coefficients": brief(self.coefficients),
                "Smooths": pd.DataFrame() if self.smooths is None else self.smooths,
                "Variance components": brief(self.variance_components),
            },
            notes=self.notes,
            next_steps=".coefficients, .stats, .predict(data), .plot(), .r_summary()",
        )
