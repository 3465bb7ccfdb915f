import json
import subprocess
import sys
from pathlib import Path

import pytest

SMALL = "--clients 3 --examples 150 --rounds 2"


def test_json_is_the_summary_alone_and_flags_override_the_file(command):
    Path("job.toml").write_text('\ufeffstrategy = "sync"\nrounds = 9\nbatch-size = 8\n[sync]\nalpha = 0.9\nbeta = 2\n')
    status, printed, _ = command(f"run job.toml {SMALL} --set sync.beta=3 --no-standalone --json --out out")
    assert status == 0
    assert json.loads(printed) == json.loads(Path("out/summary.json").read_text())
    config = Path("out/config.toml").read_text().splitlines()
    assert {"rounds = 2", "batch_size = 8", "standalone = false", "alpha = 0.9", "beta = 3.0"} <= set(config)


@pytest.mark.slow
def test_compare_prints_intervals_and_report_rebuilds_them(command):
    status, printed, progress = command(f"compare {SMALL} --strategy fedavg,cgsv --seeds 2 --out out")
    assert status == 0
    assert "[100%] cgsv" in progress
    rows = [line.split() for line in printed.splitlines() if " ±" in line and line.startswith(" ")]
    assert [row[0] for row in rows] == ["standalone", "fedavg", "cgsv"]

    derived = [Path("out", name) for name in ("comparison.csv", "report.html", "cgsv-pow-seed1/report.html")]
    before = [path.read_bytes() for path in derived]
    for path in derived:
        path.unlink()
    assert command("report out")[:2] == (0, printed)
    assert [path.read_bytes() for path in derived] == before


def test_list_names_every_kind_of_choice(command):
    status, printed, _ = command("list")
    assert status == 0
    assert {"cgsv", "sync", "honest", "mnist-sample", "cifar10", "dirichlet", "logistic"} <= set(printed.split())


@pytest.mark.parametrize(
    ("line", "mend"),
    [
        ("run --strategy cgvs", "Did you mean 'cgsv'"),
        ("compare --strategy fedavg,snyc", "Did you mean 'sync'"),
        ("run --strategy fedavg,cgsv", "fedfair compare"),
        ("run --client honset", "Did you mean 'honest'"),
        ("run --dataset mnsit", "Did you mean 'mnist'"),
        ("run --dataset gone.npz", "no file or folder gone.npz"),
        ("compare --partition uni,pwo", "Choose from: uni, pow"),
        ("run --partition column:site", "needs a table"),
        ("run --model cnm", "Did you mean 'cnn'"),
        ("run --dataset made-up-loans --model cnn", "Use --model mlp"),
        ("run --label income", "is for tables"),
        ("run --set ronuds=3", "Did you mean 'rounds'"),
        ("run --set cgsv.bta=3", "Did you mean 'cgsv.beta'"),
        ("run --set sync.bta=3", "Did you mean 'sync.beta'"),
        ("run --set cgvs.beta=3", "Did you mean 'cgsv'"),
        ("run --set noise.label=0.1", "Did you mean 'noise.labels'"),
        ("run --set rounds", "KEY=VALUE"),
        ("run --rounds 0", "greater than or equal to 1"),
        ("run --rounds many", "valid integer"),
        ("run --lr -1", "greater than 0"),
        ("run --lr nan", "finite"),
        ("run --workers 0", "greater than 0"),
        ("run --device tpu", "--device one of"),
        ("run --set noise.labels=2", "less than or equal to 1"),
        ("run --set noise.labels=[0.1,0.2]", "2 shares for 10 clients"),
        ("run --examples 100000", "Lower --examples"),
        ("run --clients 50 --examples 20", "Lower --clients"),
        ("run --rounds 10 --set stream.slices=5", "raise stream.slices"),
        ("run --clients 30 --set cgsv.valuation=exact", "at most 24"),
        ("compare --seeds 0", "greater than or equal to 1"),
        ("run gone.toml", "Cannot read gone.toml"),
        ("run --resume", "--out"),
        ("report .", "no summary.json"),
    ],
)
def test_bad_input_exits_with_2_and_one_message_and_writes_nothing(command, line, mend):
    status, printed, error = command(line)
    assert (status, printed, len(error.splitlines())) == (2, "", 1)
    assert mend in error
    assert not list(Path().iterdir())


@pytest.mark.parametrize("line", ["run --out out", "compare --out out", "run --out out --resume", "run --out out/own"])
def test_nothing_is_overwritten(command, line):
    Path("out").mkdir()
    Path("out/own").write_text("mine")
    status, _, error = command(line)
    assert status == 2
    assert "Give --out a new one" in error
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_a_run_that_diverges_exits_with_1(command):
    status, _, error = command(f"run {SMALL} --lr 1e30")
    assert status == 1
    assert "a lower --lr" in error


def test_help_loads_nothing_heavy():
    ended = subprocess.run([sys.executable, "-X", "importtime", "-m", "fedfair", "run", "--help"], capture_output=True)
    loaded = {line.split()[-1] for line in ended.stderr.decode().splitlines()}
    assert b"--strategy" in ended.stdout
    assert not loaded & {"torch", "flwr", "pandas", "numpy"}
