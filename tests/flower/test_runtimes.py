"""One seed, on every runtime. Ray and Flower's servers start only where loopback is the only network."""

import ipaddress
import json
import os
import re
import socket
import sys
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from time import monotonic, sleep
from uuid import uuid4

import psutil
import pytest

import fedfair
from fedfair.flower.ray_grid import OFFLINE, private_home

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("ray") or not which("strace"), reason="needs the extra ray, and strace"),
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
        with Path(f"{command[0]}.log").open("a") as log:
            return psutil.Popen([*trace, *command], env=self.environment, stdout=log, stderr=log)

    def run(self, *command, status=0):
        assert self.start(*command).wait(400) == status, Path(f"{command[0]}.log").read_text()[-3000:]
        return Path(f"{command[0]}.log").read_text()

    @contextmanager
    def serving(self, *command, port):
        tracer = self.start(*command)
        try:
            wait_until(lambda: listens(port))
            yield
        finally:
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


def same_as_here(folder, strategy):
    here, there = fedfair.run(**JOB, strategy=strategy, momentum=0.5), fedfair.load(folder)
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


def supernode(shell, number, data):
    own = f'partition-id={number} data="{Path(data).resolve()}"'
    link = ["--insecure", "--superlink", "127.0.0.1:8000", "--port", str(9094 + number), "--node-config", own]
    return shell.serving("flower-supernode", *link, port=9094 + number)


def test_in_a_deployment_where_each_node_reads_its_own_file(shell):
    for strategy in STRATEGIES:
        shell.run("fedfair", "export", *FLAGS, "--strategy", strategy, "--out", strategy)
    for number in (0, 1):
        Path(f"cgsv/data/node-{number}.npz").rename(f"site-{number}.npz")
        for strategy in STRATEGIES[1:]:
            Path(f"{strategy}/data/node-{number}.npz").unlink()
    with superlink(shell), supernode(shell, 0, "site-0.npz"), supernode(shell, 1, "site-1.npz"):
        for strategy in STRATEGIES:
            assert "Report:" in shell.run("flwr", "run", f"{strategy}/app", "test", "--stream")
    for strategy in STRATEGIES:
        same_as_here(f"{strategy}/result", strategy)
    assert "the server saw none of them" in Path("cgsv/result/report.html").read_text()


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
