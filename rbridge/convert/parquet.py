"""A Parquet file or folder as one data set, to be read in batches."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa


def open_parquet(path: str | os.PathLike[str]) -> Any:
    """A `pyarrow.dataset.Dataset` with the columns of all the files, in their widest types.

    Arrow alone takes the first file's, where a column may be absent, empty or narrower.
    """
    from pyarrow import dataset

    unbuffered = dataset.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True)
    parquet = dataset.ParquetFileFormat(default_fragment_scan_options=unbuffered)
    files = dataset.dataset(Path(path), format=parquet, partitioning="hive")
    fields = {field.name: field for field in files.schema}
    for file in files.get_fragments():
        for field in file.physical_schema:
            both = [pa.schema([one]) for one in (fields.setdefault(field.name, field), field)]
            # Types with nothing in common matter only in a column that is read, and fail there.
            with suppress(pa.ArrowTypeError, pa.ArrowInvalid):
                fields[field.name] = pa.unify_schemas(both, promote_options="permissive").field(0)
    schema = pa.schema(fields.values(), files.schema.metadata)
    return dataset.dataset(Path(path), schema, format=parquet, partitioning="hive")
