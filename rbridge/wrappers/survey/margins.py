"""Known population counts, to post-stratify or rake to."""

from collections.abc import Sequence

import pandas as pd

from rbridge.convert import RCode
from rbridge.convert.columns import level_label
from rbridge.modeling import ModelFrame, backtick, pick_column
from rbridge.wrappers.survey.inputs import one_sided


def read_margins(
    data: pd.DataFrame, margins: Sequence[pd.Series], *, partial: bool | None = None
) -> tuple[ModelFrame, list[RCode], list[pd.DataFrame]]:
    """The columns for R, and each margin's formula and table of counts."""
    if not margins or any(not isinstance(m, pd.Series) or None in m.index.names for m in margins):
        raise TypeError(
            "Population counts must be a Series whose index is named after the column, as "
            "value_counts() gives, or pd.Series(counts).rename_axis('column')."
        )
    names = [[str(name) for name in margin.index.names] for margin in margins]
    columns = [name for some in names for name in some]
    for name in columns:
        if n_missing := pick_column(data, name).isna().sum():
            raise ValueError(
                f"Column {name!r} is missing in {n_missing} rows, so weights cannot depend on it. "
                "Fill them in, or drop them before making the design."
            )
    # These are categories, also where their labels are digits.
    frame = ModelFrame(data, columns, code=[f"factor({backtick(name)})" for name in columns])
    formulas = [frame.columns.code(one_sided(some, data, "population")) for some in names]
    pairs = zip(names, margins, strict=True)
    return frame, formulas, [_counts(frame, some, margin, partial) for some, margin in pairs]


def _counts(
    frame: ModelFrame, names: list[str], margin: pd.Series, partial: bool | None
) -> pd.DataFrame:
    if margin.index.has_duplicates or margin.isna().any() or (margin < 0).any():
        raise ValueError("Population counts need one number, not negative, for each group.")
    margin = margin[margin > 0]
    groups = margin.index.to_frame(index=False)
    sampled = _labels(pd.DataFrame({n: pick_column(frame.source, n).array for n in names}))
    counted = _labels(groups)
    if uncounted := sorted(sampled - counted):
        raise ValueError(f"The sample has {names} = {uncounted[0]}, which has no population count.")
    if (unsampled := sorted(counted - sampled)) and not partial:
        raise ValueError(
            f"The population has {names} = {unsampled[0]}, but the sample has no such row. Merge "
            "it with another group, or pass partial=True to post_stratify to leave it out."
        )
    table = groups.set_axis([frame.columns[name].alias for name in names], axis="columns")
    return table.assign(Freq=margin.to_numpy(dtype=float))


def _labels(groups: pd.DataFrame) -> set[tuple[str, ...]]:
    distinct = groups.drop_duplicates().itertuples(index=False, name=None)
    return {tuple(map(level_label, group)) for group in distinct}
