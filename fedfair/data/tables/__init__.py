"""Tables of people or cases: from a file, a folder, a DataFrame or a name, to features, labels and groups."""

from fedfair.data.tables.encoder import Encoder
from fedfair.data.tables.loading import load_table
from fedfair.data.tables.pool import load_pool
from fedfair.data.tables.table import Table

__all__ = ["Encoder", "Table", "load_pool", "load_table"]
