"""How a table's cells became model inputs, in a form that can be saved. It holds no row."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from fedfair.config.table import TableSettings
from fedfair.data.dataset import Examples
from fedfair.data.tables.encoder import Encoder, OneHot, Scale, encode
from fedfair.data.tables.loading import TableSource
from fedfair.data.tables.pool import load_pool
from fedfair.data.tables.table import Layout, Table


class Codebook(BaseModel):
    """With this, a site or a model's user reads its own table as the run read the original."""

    layout: Layout
    parts: list[Scale | OneHot]

    @classmethod
    def of(cls, table: Table, encoder: Encoder) -> Self:
        return cls(layout=table.layout, parts=encoder.parts)

    def read(self, source: TableSource, settings: TableSettings) -> tuple[Examples, Table]:
        """Every row of `source`, and its table, with cautions. A label or group that is not given is -1."""
        # `load_pool` asks a table only for its categories, and for how large its numbers are.
        columns = {
            part.column: [abs(part.mean) + part.deviation]
            if isinstance(part, Scale)
            else pd.Categorical([None], pd.Index(part.values, dtype="str"))
            for part in self.parts
        }
        none = np.zeros(0, np.int64)
        like = Table(
            pd.DataFrame(), pd.DataFrame(columns), none, (), None, None, (), None, None, (), (), layout=self.layout
        )
        table = load_pool(source, like, settings)
        groups = np.full(len(table.labels), -1) if table.groups is None else table.groups
        cautions = [doubt for part in self.parts for doubt in part.doubts(table.features[part.column])]
        return Examples(encode(self.parts, table.features), table.labels, groups), replace(
            table, cautions=tuple(cautions)
        )
