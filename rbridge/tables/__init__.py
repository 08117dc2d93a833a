"""Several fits side by side, as a paper prints them. Nothing here needs R."""

from rbridge.tables.building import table
from rbridge.tables.formats import Table

__all__ = ["Table", "table"]
