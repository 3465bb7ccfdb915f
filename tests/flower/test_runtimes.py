"""One seed, on every runtime. Ray and Flower's servers start only where loopback is the only network."""

import ipaddress
import json
import os
import re
import shutil
import socket
import ssl
import sys
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from time import monotonic, sleep
from urllib.error import URLError
from urllib.request import urlopen
from uuid import uuid4

import numpy as np
import psutil
import pytest

import fedfair
from fedfair.flower.ray_grid import OFFLINE, private_home

pytestmark = [
    pytest.mark.slow,
    pytest.mark.figures,
    pytest.mark.xdist_group("servers"),  # one at a time, as they share ports
    pytest.mark.skipif(
        not find_spec("ray") or not which("strace") or not which("nginx"),
        reason="needs the extra ray, strace and nginx",
    ),
    pytest.mark.skipif(
        any(facts.isup for name, facts in psutil.net_if_stats().items() if name != "lo"),
        reason="needs a network namespace with only loopback, as .ci/run makes",
    ),
]
MODEL = f"{Path(__file__).parents[2] / 'examples' / 'model.py'}:small"
JOB = {"model": MODEL, "clients": 2, "examples": 200, "rounds": 2, "standalone": False, "tune": False, "device": "cpu"}
FLAGS = [word for key, value in JOB.items() for word in ("--set", f"{key}={json.dumps(value)}")] + [
    "--set",
    "momentum=0.5",
]
STRATEGIES = ("cgsv", "once", "assured")
CLUSTER = """
import signal, sys
from ray.cluster_utils import Cluster
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
cluster, node = Cluster(), {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False}
try:
    cluster.add_node(gcs_server_port=6390, **node)
    cluster.add_node(node_manager_port=6391, **node)
    signal.pause()
finally:
    cluster.shutdown()
"""
DYING = """
import os, fedfair
class Dying(fedfair.Client):
    def prepare(self, model):
        if (self.id, self.round) == (1, 2):
            os._exit(0)
"""


class Shell:
    """Starts traced commands that carry a mark, by which any process that they leave behind is found."""

    def __init__(self, home):
        self.mark = uuid4().hex
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TEST_MARK": self.mark,
            "HOME": home,
            "RAY_TMPDIR": home,  # or Ray would look for whatever cluster ran here last
            "FLWR_HOME": str(Path("flwr-home").resolve()),
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
            "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
            **OFFLINE,
        }

    def start(self, *command):
        trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect", "-o", f"{uuid4().hex}.trace"]
        with Path(f"{Path(command[0]).name}.log").open("a") as log:
            return psutil.Popen([*trace, *command], env=self.environment, stdout=log, stderr=log)

    def run(self, *command, status=0):
        """What it printed. A `status` of None stands for any failure."""
        (log := Path(f"{Path(command[0]).name}.log")).unlink(missing_ok=True)
        ended = self.start(*command).wait(400)
        assert ended if status is None else ended == status, log.read_text()[-3000:]
        return log.read_text()

    @contextmanager
    def serving(self, *command, port):
        tracer = self.start(*command)
        try:
            wait_until(lambda: listens(port))
            yield tracer
        finally:
            with suppress(psutil.NoSuchProcess):
                for server in tracer.children():
                    server.terminate()
            tracer.wait(60)

    def leftovers(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [process] * (process.environ().get("TEST_MARK") == self.mark)
        return found


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def wait_until(condition, seconds=120):
    deadline = monotonic() + seconds
    while not condition():
        assert monotonic() < deadline
        sleep(0.2)


@pytest.fixture
def shell(scratch_folder):
    with private_home() as home:
        shell = Shell(home)
        yield shell
        _, left = psutil.wait_procs(shell.leftovers(), 15)
        names = [process.cmdline() for process in left]
        for process in left:
            process.kill()
    assert not names
    calls = "".join(path.read_text() for path in Path().glob("*.trace"))
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', calls))
    assert addresses
    assert not [each for each in map(ipaddress.ip_address, addresses) if not (each.is_loopback or each.is_unspecified)]


def same_as_here(folder, strategy, **settings):
    here, there = fedfair.run(**JOB | settings, strategy=strategy, momentum=0.5), fedfair.load(folder)
    assert there.rounds[["value", "share", "score"]].equals(here.rounds[["value", "share", "score"]])
    for model in (here.path / "models").glob("*.pt"):
        assert (there.path / "models" / model.name).read_bytes() == model.read_bytes()


def test_on_ray(shell):
    shell.run(
        "fedfair",
        "compare",
        *FLAGS,
        "--strategy",
        ",".join(STRATEGIES),
        "--seeds",
        "1",
        "--runtime",
        "ray",
        "--out",
        "o",
    )
    for strategy in STRATEGIES:
        same_as_here(f"o/{strategy}-pow-seed0", strategy)


def test_on_a_ray_cluster_of_two_nodes_where_a_dead_worker_stops_the_run(shell):
    Path("dying.py").write_text(DYING)
    Path("cluster.py").write_text(CLUSTER)
    remote = [*FLAGS, "--runtime", "ray", "--set", "ray_address=127.0.0.1:6390"]
    with shell.serving("python", "cluster.py", port=6391):
        shell.run("fedfair", "compare", *remote, "--strategy", ",".join(STRATEGIES), "--seeds", "1", "--out", "o")
        said = shell.run("fedfair", "run", *remote, "--client", "dying.py:Dying", status=1)
    assert "Client 1 failed in round 2: its Ray worker was lost" in said
    for strategy in STRATEGIES:
        same_as_here(f"o/{strategy}-pow-seed0", strategy)


@contextmanager
def superlink(shell, *flags):
    Path("flwr-home").mkdir()
    Path("flwr-home/config.toml").write_text('[superlink.test]\naddress = "127.0.0.1:8000"\ninsecure = true\n')
    link = ["--insecure", "--host", "127.0.0.1", "--port", "8000", "--disable-runtime-dependency-installation"]
    with shell.serving("flower-superlink", *link, *flags, port=8000):
        yield


def node(shell, number, *flags, folder="job"):
    start = f"{folder}/nodes/{number}/start.sh"
    return shell.serving(start, f"site-{number}.npz", "--trust-server", *flags, port=9094 + number)


def export_to_sites(strategy, **settings):
    """The folder `job`, whose nodes' rows are elsewhere. A later job keeps the keys and certificates of the first."""
    is_first = not Path("job").exists()
    fedfair.export(**JOB | settings, momentum=0.5, strategy=strategy, out="job" if is_first else strategy)
    if is_first:
        for number in (0, 1):
            Path(f"job/data/node-{number}.npz").rename(f"site-{number}.npz")
    else:
        shutil.rmtree("job/app")
        shutil.rmtree("job/result")
        Path(strategy, "app").rename("job/app")


def test_the_exported_recipe_runs_three_strategies_and_turns_strangers_away(shell):
    export_to_sites(STRATEGIES[0])
    fedfair.export(**JOB, out="other")
    trusted = ssl.create_default_context(cafile="job/server/ca.crt")
    with shell.serving("job/server/start.sh", port=8000), node(shell, 0), node(shell, 1):
        for strategy in STRATEGIES:
            if strategy != STRATEGIES[0]:
                export_to_sites(strategy)
            shell.run("job/server/run.sh")
            same_as_here("job/result", strategy)
        assert "the server saw none of them" in Path("job/result/report.html").read_text()

        stranger = ["flower-supernode", "--superlink", "127.0.0.1:8443", "--port", "9099", "--max-retries", "1"]
        keys = ["--root-certificates", "job/server/ca.crt", "--auth-supernode-private-key", "other/nodes/0/node.key"]
        assert "activat" in shell.run(*stranger, *keys, status=None).lower()
        keys = ["--root-certificates", "other/server/ca.crt", "--auth-supernode-private-key", "job/nodes/0/node.key"]
        assert "SuperNode ID" not in shell.run(*stranger, *keys, status=None)
        with pytest.raises(URLError, match="CERTIFICATE_VERIFY_FAILED"):
            urlopen("https://127.0.0.1:8443/", context=ssl.create_default_context(cafile="other/server/ca.crt"))

        Path("flwr-home").mkdir(exist_ok=True)
        connection = f'address = "127.0.0.1:8443"\nroot-certificates = "{Path("job/server/ca.crt").resolve()}"'
        Path("flwr-home/config.toml").write_text(f"[superlink.members]\n{connection}\n")
        assert "Successfully started" not in shell.run("flwr", "run", "other/app", "members", status=None)
        for path in ("control/start-run", "fleet/../control/start-run", "runtime/get-nodes"):
            with pytest.raises(URLError, match="403"):
                urlopen(f"https://127.0.0.1:8443/v1/{path}", b"", context=trusted)


def test_a_deployment_goes_on_after_the_server_or_a_node_is_killed(shell):
    kills = int(os.environ.get("FEDFAIR_KILLS", 1))  # of each; Flower takes a minute to let a killed node return
    export_to_sites("cgsv", rounds=2 * kills + 1)
    log, rng = Path("run.sh.log"), np.random.default_rng(0)

    def kill(processes, after_round):
        wait_until(lambda: log.exists() and f"round {after_round}/" in log.read_text(), 300)
        sleep(rng.uniform(0, 5))
        for process in processes():
            with suppress(psutil.Error):
                process.kill()

    def first_node():
        [found] = [
            each for each in shell.leftovers() if "9094" in each.cmdline() and "flower-supernode" in each.cmdline()[1]
        ]
        return [found, *found.children(recursive=True)]

    with node(shell, 0), node(shell, 1):
        for turn in range(kills + 1):
            with shell.serving("job/server/start.sh", port=8000) as server:
                job = shell.start("job/server/run.sh")
                if turn < kills:
                    kill(first_node, 2 * turn + 1)
                    kill(lambda: [*server.children(recursive=True), *job.children(recursive=True)], 2 * turn + 2)  # noqa: B023
                job.wait(300)
    same_as_here("job/result", "cgsv", rounds=2 * kills + 1)


def test_in_flowers_own_simulation(shell):
    fedfair.export(**JOB, momentum=0.5, out="job")
    nodes = ["--federation-config", "num-supernodes=2 client-resources-num-cpus=1"]
    with superlink(shell, "--simulation"):
        assert "Report:" in shell.run("flwr", "run", "job/app", "test", "--stream", *nodes)
    same_as_here("job/result", "cgsv")


def test_retraining_on_ray(shell):
    job = {"model": MODEL, "clients": 3, "examples": 200, "rounds": 2, "method": "retrain", "device": "cpu"}
    shell.run("fedfair", "value", *(f"--{key}={value}" for key, value in job.items()), "--runtime", "ray", "--out", "o")
    assert fedfair.load("o").clients.equals(fedfair.value(**job).clients)
