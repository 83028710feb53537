"""Parquet files, with their categories."""

import base64
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from kerassurv._core import limits

ENDINGS = (".parquet", ".pq")


def read_frame(file: IO[bytes]) -> pd.DataFrame:
    source = pyarrow.parquet.ParquetFile(file)
    about = source.metadata
    limits.check(about.num_rows * about.num_columns, limits.TABLE_CELLS, "cells")
    unpacked = sum(about.row_group(number).total_byte_size for number in range(about.num_row_groups))
    limits.check(unpacked, limits.UNPACKED_BYTES, "bytes once unpacked")

    arrow_table = source.read()
    # pandas would hold decimals as objects, and not as a numeric column.
    fields = [each.with_type(pa.float64()) if pa.types.is_decimal(each.type) else each for each in arrow_table.schema]
    table = arrow_table.cast(pa.schema(fields, arrow_table.schema.metadata)).to_pandas()
    table = table.reset_index(drop=table.index.names == [None], allow_duplicates=True)
    categories = _categorical_names(source)
    for place, name in enumerate(table.columns):
        if str(name) in categories:
            table.isetitem(place, table.iloc[:, place].astype("category"))
    table.attrs = {}
    return table


def _categorical_names(source: pyarrow.parquet.ParquetFile) -> set[str]:
    """The columns that were written as categories. Arrow restores only those of text by itself."""
    from_pandas = (source.schema_arrow.pandas_metadata or {}).get("columns", [])
    names = {str(column.get("name")) for column in from_pandas if column.get("pandas_type") == "categorical"}
    written_schema = (source.metadata.metadata or {}).get(b"ARROW:schema")
    if written_schema:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written_schema)))
        names |= {column.name for column in schema if pa.types.is_dictionary(column.type)}
    return names
