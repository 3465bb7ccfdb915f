"""`fedfair.acquire`: which rows to add to one table, and what they buy."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from fedfair import __version__, plugins
from fedfair.acquisition.evidence import evidence_for
from fedfair.acquisition.findings import cautions, kinds_of_rows, outcome_names, ranked_rows
from fedfair.acquisition.frames import as_source
from fedfair.acquisition.influence import UNKNOWN
from fedfair.acquisition.offers import check_pool
from fedfair.acquisition.outcome import every_gap, follow, rates_by_group
from fedfair.acquisition.problem import Purchase
from fedfair.acquisition.result import Acquisition
from fedfair.acquisition.settings import AcquireSettings, AcquisitionMethod
from fedfair.acquisition.study import Study, on_every_row, prepare, screened
from fedfair.config.sources import gather
from fedfair.config.table import GapMetric
from fedfair.data.balance import balance_note
from fedfair.data.tables import load_pool, load_table
from fedfair.data.tables.pool import with_test
from fedfair.data.tables.spelling import match_column
from fedfair.errors import InputError
from fedfair.metrics.gaps import METRIC_RATES
from fedfair.storage.files import check_unused, new_folder, write_csv
from fedfair.storage.results import FORMAT

Data = str | Path | pd.DataFrame | ArrayLike


@plugins.holding()
def acquire(
    data: Data,
    *,
    label: str | ArrayLike | None = None,
    favourable: object = None,
    sensitive: str | ArrayLike | None = None,
    privileged: object = None,
    drop: str | Iterable[str] | None = None,
    pool: Data | tuple[ArrayLike | None, ...] | None = None,
    method: AcquisitionMethod | None = None,
    metric: GapMetric | None = None,
    budget: float | str | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    **more: Any,
) -> Acquisition:
    """Rank the rows that would close a table's gap between groups, and write what they buy to `out`.

    `data` is a table's name, a path, a DataFrame or a matrix. `label` and `sensitive` name its columns, or
    hold one value a row, in which case the model does not see them. `pool` holds new rows with the same
    columns, or is a tuple (features, labels or None, groups or None); without it, training rows are copied.
    Any other setting is a keyword too, or an entry of `set`. Returns the rows and their measured effect.
    """
    started = perf_counter()
    check_unused(folder := None if out is None else Path(out).expanduser())
    source, names = as_source(data, label, sensitive)
    given = {"favourable": favourable, "privileged": privileged, "drop": drop, "label": names.label}
    given |= {
        "method": method,
        "metric": metric,
        "budget": budget,
        "seed": seed,
        "sensitive": names.sensitive,
    }
    settings = AcquireSettings.parse(gather(None, given | plugins.given_settings(None, more)))
    settings = settings.model_copy(update={"drop": settings.drop + names.hidden})
    if settings.money is not None and not settings.price:
        raise InputError("--money needs to know what rows cost. Name their column with --price.")
    if settings.budget > 1:
        raise InputError(
            f"The budget is a share of the training rows, so it cannot be {settings.budget:g}. For that many rows, "
            f"give --rows {settings.budget:.0f}"
            + (f"; for {settings.budget:g}%, --budget {settings.budget / 100:g}." if settings.budget <= 100 else ".")
        )
    table = load_table(source, settings, data_dir=settings.data_dir, screen=False)
    if price := match_column(settings.price or "", table.features.columns):
        table = table.without([price])
    table = screened(with_test(table, settings), settings)
    offered = None if pool is None else load_pool(names.pool(pool), table, settings)
    doubts = [] if offered is None else check_pool(offered, table)
    # On one thread, sums come out the same on any number of cores.
    with threadpool_limits(1):
        study = prepare(table, offered, settings)
        purchase = study.purchase()
        curve, findings = _measure(study, purchase)
        whole = _for_whole_table(study, purchase)
    findings["cautions"][:0] = doubts
    findings["for_whole_table"] = None if whole is None else len(whole)
    summary = {"format": FORMAT, "kind": Acquisition.kind, "data": _name(data)}
    summary |= {"pool": None if pool is None else _name(pool), **findings}
    summary |= {"seconds": round(perf_counter() - started, 3), "versions": _versions()}
    folder = new_folder(folder, f"acquire-{_name(data)}")
    result = Acquisition(folder, summary, curve, ranked_rows(study, purchase), whole)
    write_csv(folder / "held-out.csv", pd.DataFrame({"row": study.held + 1}))
    result.save()
    return result


def _for_whole_table(study: Study, purchase: Purchase) -> pd.DataFrame | None:
    """A model that trains on the held-out rows too needs more bought rows to move as far."""
    if (
        study.source is study.table
        or study.settings.method != "inf-acq"
        or not len(purchase.rows)
        or study.table.test_rows
    ):
        return None
    whole = on_every_row(study)
    return ranked_rows(whole, whole.purchase())


def _measure(study: Study, purchase: Purchase) -> tuple[pd.DataFrame, dict[str, Any]]:
    settings, table = study.settings, study.table
    model, evidence = evidence_for(study, purchase)
    curve, before, after = follow(study.problem, purchase, study.held_out, settings.seed, evidence)
    allowed = list(curve["acquired"])
    if len(purchase.rows) < study.budget and settings.money is None:  # the rest of the budget buys nothing more
        curve, allowed = curve.iloc[[*range(len(curve)), -1]].reset_index(drop=True), [*allowed, study.budget]
    curve.insert(0, "budget", np.array(allowed) / len(study.train))
    if settings.price:
        curve.insert(2, "cost", [study.problem.cost(purchase.rows[:count]) for count in curve["acquired"]])
    groups = rates_by_group(before, after, study.held_out)
    groups["group"] = [table.group_names[code] for code in groups["group"]]
    notes = [*table.notes, *(() if study.source is table else study.source.notes)]
    if study.problem.is_balanced:
        notes.append(balance_note(study.problem.train.labels, outcome_names(study)))
    state = curve.filter(regex="^(gap|soft_gap|accuracy)(_low|_high)?$")
    return curve, {
        "method": settings.method,
        "metric": settings.metric,
        "label": table.label,
        "favourable": None if table.favourable is None else table.classes[table.favourable],
        "sensitive": list(table.sensitive),
        "privileged": None if table.privileged is None else table.group_names[table.privileged],
        "training_rows": len(study.train),
        "held_out_rows": len(study.held_out.labels),
        "budget_rows": study.budget,
        "acquired": len(purchase.rows),
        "stop": purchase.stop,
        "forecast": bool((study.problem.pool.labels[purchase.rows] == UNKNOWN).any()),
        "before": _records(state)[0],
        "after": _records(state)[-1],
        "change": _records(curve.filter(regex="^(narrowed|lead|accuracy_change)"))[-1],
        "groups": _records(groups[groups["rate"].isin(METRIC_RATES[settings.metric])]),
        "rates": _records(groups),
        "gaps": _records(every_gap(before, after, study.held_out, table.privileged, settings.seed)),
        "model": model,
        "cost": study.problem.cost(purchase.rows) if settings.price else None,
        "held_out": f"The held-out rows were {table.dependence.words}.",
        "description": kinds_of_rows(study, purchase),
        "cautions": cautions(study, purchase, before, after),
        "notes": notes,
        "balanced": study.problem.is_balanced,
        "settings": settings.model_dump(mode="json", exclude={"data_dir"}),
    }


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Plain values, with `None` for what is undefined."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _name(data: object) -> str:
    return Path(data).name or str(data) if isinstance(data, str | Path) else "table"


def _versions() -> Mapping[str, str]:
    return {"fedfair": __version__, "numpy": np.__version__, "pandas": pd.__version__}
