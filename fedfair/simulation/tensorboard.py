"""A callback that writes each round to TensorBoard."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fedfair.errors import InputError
from fedfair.simulation.progress import Progress

_MOST_CLIENTS = 30


class TensorBoard:
    """Give one as `on_round`. Each run gets a folder within `folder`, with curves of scores, values and shares."""

    def __init__(self, folder: str | Path) -> None:
        if not find_spec("tensorboard"):
            raise InputError("Writing to TensorBoard needs its package. Install it: pip install tensorboard.")
        self._folder = Path(folder).expanduser()
        self._writer: Any = None

    def __call__(self, event: Progress) -> None:
        from torch.utils.tensorboard import SummaryWriter

        if event.without is not None or event.fold:
            return
        folder = str(self._folder / event.run_name)
        if self._writer is None or self._writer.log_dir != folder:
            self._writer = SummaryWriter(folder, purge_step=event.round)
        for name, figures in (("score", event.scores), ("value", event.values), ("share", event.shares)):
            if figures is not None and not np.isnan(figures).all():
                self._writer.add_scalar(f"{name}/mean", np.nanmean(figures), event.round)
                for client, figure in enumerate(figures[:_MOST_CLIENTS]):
                    self._writer.add_scalar(f"{name}/client {client}", figure, event.round)
        if event.round == event.config.rounds:
            self._writer.close()
        else:
            self._writer.flush()
