"""Rows from a frame in memory, or from Parquet without ever holding all of it."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rbridge.convert import as_frame
from rbridge.convert.parquet import open_parquet
from rbridge.modeling import pick_column

_BATCH_ROWS = 500_000


class _Source:
    """`layout` has the columns, and perhaps no rows. `index` labels per-row outputs."""

    layout: pd.DataFrame
    index: pd.Index

    @property
    def n_rows(self) -> int:
        return len(self.index)

    def check_present(self, names: Sequence[str]) -> None:
        for name in names:
            pick_column(self.layout, name)

    def check_free(self, names: Sequence[str]) -> None:
        if taken := [name for name in names if name in self.layout.columns]:
            raise ValueError(f"The output would replace data's column {taken[0]!r}. Rename it.")


class FrameSource(_Source):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.layout, self.index = frame, frame, frame.index

    def read(
        self, names: Sequence[str] | None = None, rows: NDArray[np.intp] | None = None
    ) -> pd.DataFrame:
        """These columns of the rows at these rising positions."""
        frame = self.frame
        if names is not None:
            columns = {name: pick_column(frame, name) for name in names}
            frame = pd.DataFrame(columns, index=frame.index, copy=False)
        return frame if rows is None else frame.iloc[rows]

    def chunks(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        yield self.read(names)

    def tables(self) -> Iterator[pa.Table]:
        yield pa.Table.from_pandas(self.frame)


class ParquetSource(_Source):
    """A file, or a folder whose files count in the order of their paths."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve(strict=True)
        found = open_parquet(self.path)
        files = sorted(found.get_fragments(), key=lambda file: file.path)
        self._schema = found.schema
        self.layout = pd.DataFrame(columns=self._schema.names)
        self._pieces = [piece for file in files for piece in file.split_by_row_group()]
        self._pandas = self._schema.pandas_metadata or {}
        # Each level of a stored index is a column's name, or the description of a range.
        levels = self._pandas.get("index_columns", [])
        self._index_columns = [name for name in levels if name in self._schema.names]
        self.index = self._read_index(levels)

    def _read_index(self, levels: list[Any]) -> pd.Index:
        """The index that `pd.read_parquet` gives."""
        if self._index_columns:
            index: pd.Index = pa.concat_tables(self.tables(self._index_columns)).to_pandas().index
            return index
        numbered = pd.RangeIndex(sum(piece.row_groups[0].num_rows for piece in self._pieces))
        ranges = (
            pd.RangeIndex(one["start"], one["stop"], one["step"], name=one["name"])
            for one in levels
            if isinstance(one, dict)
        )
        return next((stored for stored in ranges if len(stored) == len(numbered)), numbered)

    def read(
        self, names: Sequence[str] | None = None, rows: NDArray[np.intp] | None = None
    ) -> pd.DataFrame:
        if names is None:
            names = [name for name in self._schema.names if name not in self._index_columns]
        frame = self._to_pandas(pa.concat_tables(self.tables(names, rows)))
        return frame.set_axis(self.index if rows is None else self.index[rows])

    def chunks(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        return map(self._to_pandas, self.tables(names))

    def tables(
        self, names: Sequence[str] | None = None, rows: NDArray[np.intp] | None = None
    ) -> Iterator[pa.Table]:
        self.check_present(names or ())
        columns = None if names is None else list(dict.fromkeys(names))

        def within(start: int, length: int) -> NDArray[np.intp]:
            assert rows is not None
            return rows[slice(*np.searchsorted(rows, [start, start + length]))] - start

        start = 0
        for piece in self._pieces:
            if rows is not None and not len(within(start, piece.row_groups[0].num_rows)):
                start += piece.row_groups[0].num_rows
                continue
            for batch in piece.to_batches(
                schema=self._schema, columns=columns, batch_size=_BATCH_ROWS, batch_readahead=1
            ):
                table = pa.Table.from_batches([batch]).replace_schema_metadata(
                    self._schema.metadata
                )
                yield table if rows is None else table.take(within(start, len(table)))
                start += len(table)

    def _to_pandas(self, table: pa.Table) -> pd.DataFrame:
        """A level of the stored index that is asked for by name is a column like any other."""
        if self._pandas:
            plain = json.dumps(self._pandas | {"index_columns": []})
            table = table.replace_schema_metadata({"pandas": plain})
        frame: pd.DataFrame = table.to_pandas()
        # Parquet returns a categorical of numbers as plain numbers, which would be splined.
        described = self._pandas.get("columns", [])
        categorical = {one["name"] for one in described if one["pandas_type"] == "categorical"}
        return frame.astype({name: "category" for name in frame.columns if name in categorical})


Source = FrameSource | ParquetSource


def open_source(data: Any) -> Source:
    is_path = isinstance(data, str | os.PathLike)
    source = ParquetSource(data) if is_path else FrameSource(as_frame(data))
    if not source.n_rows:
        raise ValueError("data has no rows.")
    return source


def check_output(path: str | os.PathLike[str], source: Source) -> None:
    target = Path(path).resolve()
    if isinstance(source, ParquetSource) and target.is_relative_to(source.path):
        raise ValueError(f"Writing {path} would change the input, {source.path}. Write elsewhere.")
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: it must name a file in a folder that exists.")
