"""Reading and writing tables as people really save them."""

from kerassurv.tables.dates import days_between
from kerassurv.tables.reading import read
from kerassurv.tables.writing import write

__all__ = ["days_between", "read", "write"]
