"""Running messages and other work as Ray tasks. Nodes' contexts stay in this process, so checkpoints hold them."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from logging import ERROR
from pathlib import Path
from site import getuserbase
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from fedfair.errors import InputError, RunError, described
from fedfair.federation.client import Site
from fedfair.flower.grid import LocalGrid
from fedfair.flower.node_app import NodeApp
from fedfair.plugins import FILE_MODULES
from fedfair.training.machine import Workers, use_one_thread
from fedfair.training.trainer import Trainer

OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # else Ray finds its own address through a public one
}
"""What keeps a Ray of one machine from calling out, along with `private_home`."""
_MOST_TASKS = 256
_GPU_SHARE = 0.25


@contextmanager
def private_home() -> Iterator[str]:
    """A home folder for Ray's processes. Without the file in it, they probe for a cloud's metadata service."""
    with TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield home


@contextmanager
def ray_cluster(address: str | None, cpus: int, device: str) -> Iterator[None]:
    """Join the cluster at `address`, or start one here for the block. A caller's own connection is left alone."""
    if not find_spec("ray"):
        raise InputError("--runtime ray needs the extra ray. In fedfair's folder, run: pip install '.[ray]'.")
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    with private_home() as home:
        with patch.dict(os.environ, {} if address else _environment(home, device)):
            import ray

            own: dict[str, Any] = {} if address else {"num_cpus": cpus, "include_dashboard": False}
            try:
                ray.init(address or "local", logging_level=ERROR, log_to_driver=False, **own)
            except (OSError, RuntimeError, ValueError) as error:
                mend = "Check ray_address, and run fedfair on a machine of that cluster."
                raise InputError(f"Cannot join Ray at {address or 'this machine'}: {error} {mend}") from error
        try:
            yield
        finally:
            ray.shutdown()


def _environment(home: str, device: str) -> dict[str, str]:
    """For the processes of a Ray that we start. They must still find what `pip install --user` put in the real home."""
    environment = OFFLINE | {"HOME": home, "USERPROFILE": home, "PYTHONUSERBASE": getuserbase()}
    if index := device.partition(":")[2]:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[int(index)] if visible else index
    return environment


@contextmanager
def ray_grid(nodes: Sequence[Sequence[Site]]) -> Iterator[LocalGrid]:
    """A grid whose nodes run wherever the cluster has a free core. Sites travel, so no file need be shared."""
    import ray

    resources = ray.cluster_resources()  # type: ignore[no-untyped-call]
    task = _task(_serve, nodes[0][0].trainer)
    stored = list(map(_stored, nodes))
    running = set()

    class Remote(ClientApp):
        def __call__(self, message: Message, context: Context) -> Message:
            running.add(job := task.remote(stored[int(context.node_config["partition-id"])], message, context))
            try:
                reply, after = ray.get(job)
            except ray.exceptions.RayError as error:
                raise RunError(f"its Ray worker was lost ({type(error).__name__})") from error
            finally:
                running.discard(job)
            if isinstance(reply, str):
                raise RunError(reply)
            context.state.update(after.state)  # not replaced, as a late reply must not undo a newer one
            assert isinstance(reply, Message)
            return reply

    with Workers(min(int(resources["CPU"]), len(nodes), _MOST_TASKS)) as threads:
        try:
            yield LocalGrid(Remote(), [[site.id for site in own] for own in nodes], threads)
        finally:
            for job in list(running):
                ray.cancel(job, force=True)


def _serve(pickled: bytes, message: Message, context: Context) -> tuple[Message | str, Context]:
    from ray import cloudpickle

    use_one_thread()
    sites = cloudpickle.loads(pickled)
    try:
        return NodeApp(lambda *_: sites)(message, context), context
    except BaseException as error:
        return described(error), context


def ray_map(
    method: Callable[[Any, Any], Any], trainer: Trainer, owners: Sequence[Any], asked: list[tuple[int, Any]]
) -> Iterator[Any]:
    """For each (place, argument): `method(owners[place], argument)`, run as a Ray task. The results come in order."""
    import ray

    def call(pickled: bytes, argument: Any) -> Any:
        use_one_thread()
        return method(ray.cloudpickle.loads(pickled), argument)

    task, stored = _task(call, trainer), list(map(_stored, owners))
    jobs = deque(task.remote(stored[place], argument) for place, argument in asked)
    try:
        while jobs:
            yield ray.get(jobs.popleft())
    except ray.exceptions.RayError as error:
        raise RunError(f"A Ray task failed: {getattr(error, 'cause', error)}") from error
    finally:
        for job in jobs:
            ray.cancel(job, force=True)


def _task(function: Callable[..., Any], trainer: Trainer) -> Any:
    import ray

    on_gpu = trainer.device.type == "cuda"
    resources = ray.cluster_resources()  # type: ignore[no-untyped-call]
    if resources.get("CPU", 0) < 1 or (on_gpu and not resources.get("GPU")):
        raise RunError("The Ray cluster has no node that can run a client. Add one, or use --device cpu.")
    # Without max_calls=0, Ray starts a new process for each task that uses a GPU.
    return ray.remote(num_cpus=1, num_gpus=_GPU_SHARE if on_gpu else 0, max_retries=0, max_calls=0)(function)


def _stored(value: object) -> Any:
    """`value` in Ray's store, with any plug-in file's code. As bytes, since Ray's shared arrays are read-only."""
    import ray

    for name in [name for name in sys.modules if name.startswith(FILE_MODULES)]:
        ray.cloudpickle.register_pickle_by_value(sys.modules[name])  # type: ignore[no-untyped-call]
    return ray.put(ray.cloudpickle.dumps(value))  # type: ignore[no-untyped-call]
