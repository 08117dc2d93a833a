"""Read a register in batches, whether it is a frame or Parquet files larger than memory."""

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from numpy.typing import NDArray

from rbridge.convert.parquet import open_parquet

BATCH_ROWS = 1_000_000
MISSING_DAY = np.iinfo(np.int64).max
UNREADABLE_DAY = MISSING_DAY - 1


class Table:
    """A register whose columns have other names, or whose dates are text in another format.

    Parameters
    ----------
    source
        A pandas, polars or Arrow table, a Parquet file or folder, or a `pyarrow.dataset.Dataset`.
    date_format
        The `strptime` format of dates held as text or integers. Without it text must be ISO 8601.
    **columns
        The register's name for each standard column that it calls something else.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"pnr": [1], "atc": ["H02AB06"], "eksd": ["31/12/2017"]})
    >>> table = Table(frame, person_id="pnr", code="atc", date="eksd", date_format="%d/%m/%Y")
    """

    def __init__(self, source: Any, *, date_format: str | None = None, **columns: str) -> None:
        self.source = source
        self.date_format = date_format
        self.columns = columns


class Reader:
    """Batches of one register, under the standard column names."""

    def __init__(
        self, name: str, table: Any, required: Sequence[str], optional: Sequence[str] = ()
    ) -> None:
        table = table if isinstance(table, Table) else Table(table)
        self.name = name
        self.date_format = table.date_format
        self._source = _open(name, table.source)
        standard = [*required, *optional]
        if unknown := sorted(set(table.columns) - set(standard)):
            raise ValueError(f"{name} has no standard column {unknown[0]!r}, only {standard}.")
        is_frame = isinstance(self._source, pd.DataFrame)
        present = list(self._source.columns if is_frame else self._source.schema.names)
        self.columns: dict[str, str] = {}
        for column in standard:
            actual = table.columns.get(column, column)
            if present.count(actual) > 1:
                raise ValueError(f"{name} has more than one column named {actual!r}.")
            if actual in present:
                self.columns[column] = actual
            elif column in required or column in table.columns:
                raise ValueError(
                    f"{name} has no column {actual!r}; it has {present}. Name the right one with "
                    f"registry.Table({name}, {column}=...)."
                )

    def n_rows(self) -> int | None:
        """The number of rows, unless the source is a stream."""
        if isinstance(self._source, ds.Dataset):
            return int(self._source.count_rows())
        return len(self._source) if isinstance(self._source, pd.DataFrame) else None

    def __iter__(self) -> Iterator[dict[str, pa.Array]]:
        if isinstance(self._source, pd.DataFrame):
            for start in range(0, len(self._source), BATCH_ROWS):
                rows = slice(start, start + BATCH_ROWS)
                yield {
                    column: self._from_pandas(self._source[actual].iloc[rows])
                    for column, actual in self.columns.items()
                }
            return
        for batch in self._arrow_batches():
            for start in range(0, batch.num_rows, BATCH_ROWS):
                part = batch.slice(start, BATCH_ROWS)
                yield {column: part[actual] for column, actual in self.columns.items()}

    def _arrow_batches(self) -> Iterator[pa.RecordBatch]:
        if not isinstance(self._source, ds.Dataset):
            yield from self._source
            return
        # By default Arrow reads ahead of a slow consumer until whole files are in memory.
        yield from self._source.to_batches(
            columns=sorted(set(self.columns.values())),
            batch_size=BATCH_ROWS,
            batch_readahead=0,
            fragment_readahead=0,
            use_threads=False,
        )

    def _from_pandas(self, column: "pd.Series[Any]") -> pa.Array:
        try:
            values = pa.array(column, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise TypeError(
                f"Column {column.name!r} of {self.name} mixes types ({error}). Give it one type."
            ) from error
        return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values

    def days(self, batch: dict[str, pa.Array], column: str) -> NDArray[np.int64]:
        """Days since 1970, or MISSING_DAY or UNREADABLE_DAY."""
        values = batch[column]
        if values.null_count == len(values):
            return np.full(len(values), MISSING_DAY)
        if pa.types.is_dictionary(values.type):
            found = self.days({column: values.dictionary}, column)
            return np.append(found, MISSING_DAY)[_positions(values)]
        if pa.types.is_timestamp(values.type) and values.type.tz:
            values = pc.local_timestamp(values)
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            days = values.cast(pa.date32(), safe=False).cast(pa.int32()).cast(pa.int64())
            return np.asarray(days.fill_null(MISSING_DAY))
        is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        if is_number and self.date_format is None:
            raise TypeError(
                f"Column {self.columns[column]!r} of {self.name} holds numbers such as "
                f"{values.drop_null()[0].as_py()}, not dates. Convert it, or give its format, as "
                f"in registry.Table({self.name}, date_format='%Y%m%d')."
            )
        texts, positions = distinct(values.cast(pa.large_string()))
        parse = self._parser(is_number)
        return np.array([*map(parse, texts.to_pylist()), MISSING_DAY], np.int64)[positions]

    def _parser(self, is_number: bool) -> Callable[[str], int]:
        form = self.date_format
        width = len(date(2000, 12, 31).strftime(form or "%Y%m%d"))

        def parse(text: str) -> int:
            if not (text := text.strip()):
                return int(MISSING_DAY)
            # A number has lost its leading zero, and strptime reads 1012018 as 10 January.
            if is_number and form and not form.startswith("%Y"):
                text = text.zfill(width)
            if text.isdigit() and len(text) != width:
                return int(UNREADABLE_DAY)
            try:
                return day_number(
                    datetime.fromisoformat(text) if form is None else datetime.strptime(text, form)
                )
            except ValueError:
                return int(UNREADABLE_DAY)

        return parse


def day_number(day: date) -> int:
    """Days since 1970."""
    return day.toordinal() - date(1970, 1, 1).toordinal()


def distinct(values: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
    """The distinct values and each row's position among them; a missing value is one past the end.

    Registers repeat few codes and dates very often, so each is interpreted once a batch.
    """
    if pa.types.is_null(values.type) or values.type == pa.string_view():
        values = values.cast(pa.large_string())
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    return encoded.dictionary, _positions(encoded)


def _positions(encoded: pa.DictionaryArray) -> NDArray[np.int64]:
    return np.asarray(encoded.indices.cast(pa.int64()).fill_null(len(encoded.dictionary)))


def _open(name: str, source: Any) -> Any:
    if isinstance(source, pd.DataFrame):
        in_index = [level for level in source.index.names if level and level not in source.columns]
        return source.reset_index(in_index) if in_index else source
    if isinstance(source, ds.Dataset):
        return source
    if isinstance(source, str | os.PathLike):
        return open_parquet(source)
    if hasattr(source, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(source)
    raise TypeError(
        f"{name} must be a data frame or the path of Parquet data, not {type(source).__name__}."
    )
