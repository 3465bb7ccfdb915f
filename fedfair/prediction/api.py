"""`fedfair.predict`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedfair import plugins
from fedfair.data.dataset import FEWEST_PEOPLE, Examples, has_label
from fedfair.errors import InputError, unknown
from fedfair.metrics.scores import table_scores
from fedfair.metrics.verdicts import featured, group_trials
from fedfair.prediction.saved_models import SavedModels
from fedfair.simulation.result import Judged
from fedfair.storage.files import write_csv
from fedfair.storage.results import load
from fedfair.storage.runs import RunRecord
from fedfair.training.tasks import Task
from fedfair.vectors import Floats


@plugins.holding()
def predict(
    run: str | Path,
    rows: str | Path | pd.DataFrame,
    *,
    member: str | int | None = None,
    strategy: str | None = None,
    out: str | Path | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Return `rows` with a column `prediction` and each class's probability, by a member's model in the folder `run`.

    Of a comparison, that is the model of `strategy`, by default the one put forward. The table is also written to
    `out`. Keywords answer the file's ambiguities, or pass a `model` again. `attrs` holds `model`, `cautions`, and
    any `scores` on the rows that have a label.
    """
    if out is not None and Path(out).expanduser().exists():
        raise InputError(f"{out} exists, and nothing is overwritten. Give --out a new file.")
    saved = SavedModels(_chosen_run(Path(run), strategy), plugins.given_settings(None, settings))
    number = _member_number(saved, member)
    examples, frame, cautions = saved.read(rows)
    answers, task = saved.answers(number, examples.x), saved.task
    predictions, classes = task.predictions(answers), task.schema.classes
    columns = {"prediction": np.array(classes)[answers.argmax(axis=1)] if classes else predictions}
    columns |= {f"probability {name}": predictions[:, code] for code, name in enumerate(classes)}
    table = frame.rename(columns={name: f"{name} (given)" for name in columns}).assign(**columns)
    table.attrs = {"model": str(saved.file(number)), "cautions": cautions, "scores": _scores(answers, examples, task)}
    if out is not None:
        write_csv(Path(out).expanduser(), table)
    return table


def _chosen_run(folder: Path, strategy: str | None) -> RunRecord:
    if not isinstance(result := load(folder), Judged):
        raise InputError(f"{folder} holds no models. Give the folder of a run, a comparison or a deployment's result.")
    [strategies, *others] = group_trials(result.runs).values()
    if others:
        raise InputError(f"{folder} compares several partitions or settings. Give the folder of one run in it.")
    named = {trials.name: trials for trials in strategies}
    if strategy == "standalone" and strategy not in named:
        raise InputError(f"{folder} keeps no member's own model. Make those with fedfair run --strategy standalone.")
    if strategy is not None and strategy not in named:
        raise unknown("strategy", strategy, named)
    return (featured(strategies) if strategy is None else named[strategy]).runs[0]


def _member_number(saved: SavedModels, member: str | int | None) -> int:
    names = list(map(str, saved.run.summary["members"]))
    if member is None:
        if len({saved.file(number).read_bytes() for number in range(len(names))}) > 1:
            raise InputError(f"The members have different models. Choose one with --member: {', '.join(names[:40])}.")
        return 0
    matches = [name for name in names if name.casefold() == str(member).casefold()]
    if not matches:
        raise unknown("member", member, names)
    return names.index(str(member) if str(member) in names else matches[0])


def _scores(answers: Floats, examples: Examples, task: Task) -> dict[str, float]:
    known = np.flatnonzero(has_label(examples.y))
    if len(known) < FEWEST_PEOPLE:
        return {}
    further = table_scores(answers[known], examples[known], task) if task.schema.classes else {}
    return {task.metric.replace("-", "_"): task.score(answers[known], examples.y[known])} | further
