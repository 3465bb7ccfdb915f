"""`fedfair.export`: a run as a Flower app, with the data files for its server and nodes. See docs/flower.md."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomli_w

from fedfair import __version__, plugins
from fedfair.config.run import RunConfig
from fedfair.errors import InputError
from fedfair.federation.disclosure import disclosure
from fedfair.flower.data_files import write_data_file
from fedfair.flower.recipe import Address, write_recipe
from fedfair.reports.page import write_page
from fedfair.simulation.api import validated_folds
from fedfair.simulation.components import relocated, strategy_class
from fedfair.simulation.folds import as_trained
from fedfair.simulation.plans import plan_run
from fedfair.storage.files import check_unused, new_folder, write_json, write_text
from fedfair.training.machine import worker_threads

_ENTRY = """from pathlib import Path

import fedfair.flower

server = fedfair.flower.server_app(Path(__file__).parent)
client = fedfair.flower.client_app(Path(__file__).parent)
"""


@plugins.holding()
def export(
    config: str | Path | None = None, *, out: str | Path | None = None, server: str = "127.0.0.1:8443", **settings: Any
) -> Path:
    """Write a deployment into `out`, and return that. `server` is the HOST:PORT at which the members reach it.

    The other arguments are those of `run`.
    """
    address = Address.parse(server)
    check_unused(folder := None if out is None else Path(out).expanduser())
    plan = plan_run({"folds": 1} | (given := plugins.given_settings(config, settings)))
    [job] = plan.configs
    _check_deployable(job, has_rows=plan.dataset.schema.has_rows, given_standalone=given.get("standalone", False))
    with worker_threads(1) as pool:
        setup = validated_folds(plan, pool).serving(job).first
        data, strategy = setup.split, setup.strategy(as_trained(job))
    files: dict[str, str] = {}

    def packed(spec: str) -> str:
        source, _, name = spec.rpartition(":")
        if source == plugins.IN_MEMORY:
            raise InputError(f"An app cannot hold the Python object {name}. Put it in a file, and give file.py:{name}.")
        return f"{files.setdefault(source, f'plugin_{len(files)}.py')}:{name}" if source.endswith(".py") else spec

    # Nodes get rows, so the app needs no path to the data, and no code that made or dealt it.
    names = {key: Path(plugins.short_name(getattr(job, key))).name for key in ("dataset", "partition")}
    local = {"data_dir": None, "test": None, "checkpoint_every": 1e-9, "device": given.get("device", "auto")}
    # A standalone model is one member's data alone, so the server sees it only if the rule or the user asks.
    sends_baseline = job.standalone and not job.epsilon and ("standalone" in given or strategy.needs_standalone)
    local["standalone"] = sends_baseline
    job = relocated(job.model_copy(update=names | local), packed)

    folder = new_folder(folder, "export").resolve()
    (app := folder / "app").mkdir()
    (data_files := folder / "data").mkdir()
    for source, name in files.items():
        shutil.copyfile(source, app / name)
    write_text(app / "fedfair_app.py", _ENTRY)
    write_text(app / "job.toml", tomli_w.dumps(job.to_toml()))
    write_text(app / "pyproject.toml", tomli_w.dumps(_project(folder)))
    layout: dict[str, Any] = {
        "schema": asdict(data.schema),
        "kind": data.kind,
        "further_scores": data.further_scores,
        "held_out": data.held_out,
        "cautions": data.cautions,
        "inputs": data.inputs,
        "names": [shard.name for shard in data.shards],
    }
    write_json(app / "layout.json", layout)
    write_data_file(data_files / "server.npz", validation=data.validation, scored=data.scored)
    for client, shard in enumerate(data.shards):
        write_data_file(data_files / f"node-{client}.npz", data=shard.data, pool=shard.pool)
    count = len(data.validation) + len(data.scored) * (job.score_on == "test")
    copied = (
        f"data/server.npz holds {count:,} real rows of {job.dataset}, for the server to validate and test on, and they "
        "can be read back exactly. If the server may not see the members' rows, export from a reference table that it "
        "may. Each data/node-K.npz holds member K's rows: give it to that member alone, or delete it."
    )
    write_text(data_files / "README.txt", copied + "\n")
    title, lines = (
        f"What leaves each site under {plugins.short_name(job.strategy)}",
        disclosure(strategy, sends_baseline=sends_baseline),
    )
    write_page(folder / "disclosure.html", "disclosure.html", title=title, lines=lines, copied=copied)
    write_recipe(folder, address, layout["names"])
    return folder


def _check_deployable(job: RunConfig, *, has_rows: bool, given_standalone: bool) -> None:
    for applies, reason in (
        (not has_rows, "a game has no data files"),
        (job.stream.slices, "a stream is scored on the clients' next rows, which a server never sees"),
        (job.epsilon and given_standalone, "with --epsilon, a standalone baseline cannot be sent"),
        (job.identities > 1, "identities splits one member's rows"),
        (job.folds > 1, "folds repeats the run with other rows held out"),
        (job.final, "--final repeats the run with the held-out rows"),
        (job.leave, "--leave repeats the run without a member"),
        (strategy_class(job.strategy).pools_data, f"{job.strategy} needs everyone's rows in one place"),
        (job.runtime != "local", "Flower chooses the runtime of an app"),
    ):
        if applies:
            raise InputError(f"This job cannot be a Flower app: {reason}. Leave that out, or use `fedfair run`.")


def _project(folder: Path) -> dict[str, Any]:
    app = {
        "publisher": "fedfair",
        "fab-include": ["*.py", "job.toml", "layout.json"],
        "components": {"serverapp": "fedfair_app:server", "clientapp": "fedfair_app:client"},
        "config": {"data": str(folder / "data"), "out": str(folder / "result")},
    }
    project = {"name": "fedfair-job", "version": __version__, "description": "A fedfair run", "dependencies": []}
    return {"project": project, "tool": {"flwr": {"app": app}}}
