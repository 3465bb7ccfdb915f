"""From a preset's cells to checked work. A job is the unfinished runs of one column and seed."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from fedfair import plugins
from fedfair.config.run import RunConfig
from fedfair.config.sources import gather, merged
from fedfair.data.catalogue import load_dataset
from fedfair.errors import InputError
from fedfair.reproduction.cells import Cell
from fedfair.reproduction.preset import Preset, TomlValues
from fedfair.simulation.components import strategy_class
from fedfair.simulation.folds import Folds
from fedfair.simulation.plans import Plan, plan_comparison
from fedfair.simulation.progress import Callback
from fedfair.simulation.runner import Group, Runner
from fedfair.simulation.setup import machines
from fedfair.storage.claims import claim
from fedfair.storage.files import defined, write_json
from fedfair.storage.results import FORMAT, is_finished


class Measure(Protocol):
    """What runs the cells of one column, in a preset that is no federation."""

    def __init__(self, settings: TomlValues) -> None:
        """Check the settings, or raise `InputError`."""

    def load(self) -> None:
        """Read the data, or raise `InputError`."""

    def __call__(self, method: str, seed: int) -> TomlValues:
        """One run's figures."""


@dataclass(frozen=True)
class Job:
    """Runs that share a baseline."""

    cells: list[Cell]
    seed: int
    execute: Callable[[list[Cell], Callback | None], Mapping[Path, Exception]]
    """Runs the given cells, and gives the failures by folder."""

    @property
    def name(self) -> str:
        return f"{self.cells[0].column}, seed {self.seed}: {', '.join(cell.row for cell in self.cells)}"

    def run(self, on_round: Callback | None) -> None:
        """Note a failure in its cell, and go on with the rest."""
        failures = self.execute(self.cells, on_round)
        for cell in self.cells:
            if (folder := cell.folder(self.seed)) in failures:
                cell.failed[folder.name] = str(failures[folder])
                cell.save()


def jobs_for(preset: Preset, cells: list[Cell], machine: TomlValues) -> list[Job]:
    """The work that is left, first seeds first. A cell whose data is missing is marked as skipped."""
    groups = defaultdict(list)
    for cell in cells:
        settings = _settings(preset, cell)
        seeds = range(first := _first_seed(settings), first + cell.seeds)
        if not cell.skipped and not all(is_finished(cell.folder(seed)) for seed in seeds):
            shared = {k: v for k, v in settings.items() if not (isinstance(v, dict) and k in method_sections(preset))}
            groups[cell.column, json.dumps(shared, sort_keys=True)].append(cell)
    jobs: list[Job] = []
    for (column, text), group in groups.items():
        settings = json.loads(text) | machine
        try:
            jobs += (_measured if preset.measure else _federated)(preset, group, settings)
        except InputError as error:
            if not (reason := missing_data(preset, settings)):
                raise InputError(f"In the column {column}: {error}") from error
            for cell in group:
                cell.skipped = reason
    return sorted((job for job in jobs if job.cells), key=lambda job: job.seed)


def missing_data(preset: Preset, settings: TomlValues) -> str:
    """Why a column's data cannot be read, if it cannot."""
    load = _measure(preset)(settings).load if preset.measure else partial(load_dataset, RunConfig.from_toml(settings))
    try:
        load()
    except InputError as error:
        return str(error)
    return ""


def method_sections(preset: Preset) -> set[str]:
    """The sections of the settings that each concern one method alone."""
    return {*(plugins.short_name(preset.method(row)) for row in preset.rows), *plugins.installed("strategy")}


def _settings(preset: Preset, cell: Cell) -> TomlValues:
    return merged(preset.settings_of(cell.column), gather(None, {"set": cell.changes}))


def _first_seed(settings: TomlValues) -> int:
    return RunConfig.parse({"seed": settings.get("seed", 0)}).seed


def _due(cells: list[Cell], number: int, seed: int) -> list[Cell]:
    """The cells that still need their seed `number`, counted from 0."""
    return [cell for cell in cells if number < cell.seeds and not is_finished(cell.folder(seed))]


def _federated(preset: Preset, cells: list[Cell], settings: TomlValues) -> Iterator[Job]:
    strategies = list(dict.fromkeys(preset.method(cell.row) for cell in cells))
    seeds = max(cell.seeds for cell in cells)
    plans, _ = plan_comparison(settings | {"strategy": strategies, "seeds": seeds})
    if len(plans) != seeds:
        raise InputError("A column has one partition and one kind of client. Use `fedfair compare` for several.")

    def configured(plan: Plan, cell: Cell) -> RunConfig:
        """The plan's config for the cell's strategy, with the cell's own section."""
        spec = preset.method(cell.row)
        config, name = plan.configs[strategies.index(spec)], plugins.short_name(spec)
        given = RunConfig.from_toml(_settings(preset, cell)).options.get(name, {})
        own = config.options[name] | given | preset.rows[cell.row].options
        checked = plugins.options_of(strategy_class(spec), spec, {name: own}).to_toml()
        return config.model_copy(update={"options": config.options | {name: checked}})

    def execute(plan: Plan, left: list[Cell], on_round: Callback | None) -> Mapping[Path, Exception]:
        runs = {cell.folder(plan.configs[0].seed): configured(plan, cell) for cell in left}
        with machines(plan.configs[0]) as pool:
            runner = Runner([Group(runs, partial(Folds.of, plan, pool))], on_round)
            runner.run()
        return runner.failures

    for number, plan in enumerate(plans):
        seed = plan.configs[0].seed
        yield Job(_due(cells, number, seed), seed, partial(execute, plan))


def _measured(preset: Preset, cells: list[Cell], settings: TomlValues) -> Iterator[Job]:
    measure = _measure(preset)(settings)
    measure.load()

    def execute(seed: int, left: list[Cell], _: Callback | None) -> Mapping[Path, Exception]:
        failures = {}
        for cell in left:
            method = preset.method(cell.row)
            config = _settings(preset, cell) | {"method": method, "seed": seed}
            folder = claim(cell.folder(seed), config)
            try:
                figures = defined(measure(method, seed))
                write_json(folder / "summary.json", {"format": FORMAT, "kind": "measure"} | figures)
            except InputError as error:
                failures[folder] = error
        return failures

    for number in range(max(cell.seeds for cell in cells)):
        seed = _first_seed(settings) + number
        yield Job(_due(cells, number, seed), seed, partial(execute, seed))


def _measure(preset: Preset) -> type[Measure]:
    module, _, name = preset.measure.partition(":")
    try:
        found: Any = getattr(import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"The preset's measure {preset.measure} cannot be loaded: {error}.") from error
    return found  # type: ignore[no-any-return]
