"""The standalone models of a comparison, saved so that they are trained once however it grows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fedfair.npy import reading_npz
from fedfair.simulation.history import History
from fedfair.simulation.loop import Outcome
from fedfair.simulation.setup import Setup
from fedfair.storage.files import writing


def write_outcomes(path: Path, outcomes: Sequence[Outcome]) -> None:
    """Save each fold's models, and the first's learning curves."""
    models = {f"{fold} {client}": own for fold, each in enumerate(outcomes) for client, own in enumerate(each.models)}
    with writing(path) as stream:
        np.savez(stream, allow_pickle=False, curves=outcomes[0].history.columns["score"], **models)


def read_outcomes(path: Path, setups: Sequence[Setup]) -> list[Outcome]:
    """What a baseline needs of those outcomes."""
    with reading_npz(path, "Delete it, and the standalone models are trained again.") as file:
        history = History(*file["curves"].shape)
        history.columns["score"], clients = file["curves"], range(file["curves"].shape[1])
        found = [setup.evaluate([file[f"{setup.fold} {client}"] for client in clients]) for setup in setups]
    unknown = np.full(len(clients), np.nan)
    return [Outcome(history, own, unknown, unknown, [], {}, [], 0.0, {}) for own in found]
