"""`reproduce`: a paper's experiments, beside its published figures."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from fedfair.config.sources import gather, read_toml
from fedfair.data.datasets.download import offline
from fedfair.errors import InputError
from fedfair.reproduction.cells import OWN_PRESET, Cell, Holdings, read_holdings
from fedfair.reproduction.jobs import jobs_for
from fedfair.reproduction.preset import read_preset
from fedfair.reproduction.result import Reproduction
from fedfair.reproduction.selection import Selection, asked_cells, split_settings
from fedfair.simulation.progress import Callback
from fedfair.simulation.runner import resumable
from fedfair.storage.claims import claimed
from fedfair.storage.files import check_unused, write_text

Patterns = str | Sequence[str] | None


def reproduce(
    name: str | Path,
    *,
    tables: Patterns = None,
    rows: Patterns = None,
    columns: Patterns = None,
    seeds: int | None = None,
    quick: bool = False,
    out: str | Path | None = None,
    resume: bool = False,
    on_round: Callback | None = None,
    on_job: Callable[[str], None] | None = None,
    **settings: Any,
) -> Reproduction:
    """Run the preset `name`, or the one in a TOML file, write its tables to `out`, and return them.

    `tables`, `rows` and `columns` select by name or pattern, as lists or text with commas. Other keywords are
    settings, as for `run`. With `resume`, finished runs are kept, and the result covers all that `out` holds.
    A cell that lacks its data or fails raises nothing: the summary lists it under `skipped` or `failed`.
    `on_job` is told, in a line of text, of each column and seed as it begins.
    """
    preset, label = read_preset(name), Path(name).name.removesuffix(".toml")
    selection = Selection.parse({"tables": tables, "rows": rows, "columns": columns, "seeds": seeds})
    changes, machine = split_settings(gather(None, settings))
    folder = None if out is None else Path(out).expanduser()
    before = _earlier(folder, label, resume=resume)
    if before is not None:
        if before.preset != preset:
            raise InputError(f"{folder} was begun with another version of {name}. Give --out a new folder.")
        if quick and not before.quick:
            raise InputError(
                f"{folder} holds full runs, which --quick would mix with its own. Give --out a new folder."
            )
        quick = before.quick

    with offline() if quick else nullcontext():
        cells = asked_cells(folder or Path(), preset, selection, changes, machine, quick=quick, before=before)
        jobs = jobs_for(preset, cells, machine)
    if before is None and all(cell.skipped for cell in cells):
        reasons = dict.fromkeys(f"{cell.column}: {cell.skipped}" for cell in cells)
        raise InputError(f"Nothing that was selected can run. {' '.join(reasons)}")

    held = claimed(folder, label, {"preset": label, "quick": quick}, resume=resume)
    with held as folder, resumable(folder, "reproduce", str(name)):
        if isinstance(name, Path) or name.endswith(".toml"):
            write_text(folder / OWN_PRESET, Path(name).expanduser().read_text(encoding="utf-8-sig"))
        for cell in cells:
            cell.path = Cell.within(folder, cell.row, cell.column, cell.changes, cell.seeds).path
            cell.save()
        # After every job, so that a long reproduction can be read as it goes.
        (result := Reproduction.read(folder)).write_report()
        for number, job in enumerate(jobs, 1):
            if on_job is not None:
                on_job(f"{job.name} ({number} of {len(jobs)})")
            job.run(on_round)
            (result := Reproduction.read(folder)).write_report()
    return result


def _earlier(folder: Path | None, label: str, *, resume: bool) -> Holdings | None:
    """What the folder holds from earlier calls, if this one may add to it."""
    if resume and folder is None:
        raise InputError("--resume needs to know which folder to go on with. Name it with --out.")
    if folder is None or not (folder / "config.toml").exists():
        check_unused(folder)
        return None
    if read_toml(folder / "config.toml").get("preset") != label:
        raise InputError(f"{folder} holds something other than {label}. Give --out a new folder.")
    if not resume:
        raise InputError(
            f"{folder} already holds runs of {label}. Add to them with --resume, or give --out a new folder."
        )
    return read_holdings(folder)
