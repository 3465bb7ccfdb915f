"""Using the machine well: the device, the memory, and one single-threaded job on each core."""

import atexit
import gc
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, Literal

import numpy as np
import psutil
import torch
from threadpoolctl import threadpool_limits

from fedfair.config.run import RunConfig
from fedfair.errors import InputError

_GRACE_SECONDS = 5


class Workers(Executor):
    """A pool of threads. Unlike `ThreadPoolExecutor`, it lets the program end while a client hangs in one."""

    def __init__(self, count: int) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._threads: list[Thread] = []
        self._closed = False
        for _ in range(count):
            self.add_thread()

    def add_thread(self) -> None:
        """One more worker, as in the place of one that hangs."""
        self._threads.append(thread := Thread(target=self._work, name="fedfair", daemon=True))
        thread.start()

    def submit[Output](self, fn: Callable[..., Output], /, *args: Any, **kwargs: Any) -> Future[Output]:
        future: Future[Output] = Future()
        self._jobs.put((future, partial(fn, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Drop the jobs that have not begun, and give the others a moment to end."""
        self._closed, deadline = True, monotonic() + _GRACE_SECONDS
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join(max(0, deadline - monotonic()))

    def _work(self) -> None:
        torch.set_num_threads(1)
        while (job := self._jobs.get()) is not None and not self._closed:
            if job[0].set_running_or_notify_cancel():
                try:
                    job[0].set_result(job[1]())
                except BaseException as error:
                    job[0].set_exception(error)
            del job  # or an idle thread would keep a round's arrays alive


def on_this_machine(config: RunConfig) -> RunConfig:
    """`config`, with the device that it means here. Torch cannot be relied on to share Apple's GPU among threads."""
    device = _chosen(config.device)
    return config.model_copy(update={"device": device} | ({"workers": 1} if device == "mps" else {}))


def _chosen(wanted: str) -> str:
    # Only a GPU that may be chosen is tried, as the trial takes some of its memory.
    gpus = [] if wanted == "cpu" else _gpus()
    present = [name for name in gpus if name != wanted.replace("auto", "cuda") or _works(name)]
    if wanted == "auto":
        return "cuda" if "cuda" in present else "cpu"
    if wanted not in [*present, "cpu"]:
        choice = ", ".join([*present, "cpu"])
        raise InputError(f"This machine has no working device {wanted!r}. Give --device one of: {choice}.")
    return wanted


def _gpus() -> list[str]:
    numbered = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["cuda", *numbered] if numbered else ["mps"] * torch.mps.device_count()


def _works(device: str) -> bool:
    """A GPU is listed even if its driver is too old for torch, or torch has no code for it."""
    try:
        return torch.ones(1, device=device).add(1).item() == 2
    except RuntimeError, AssertionError:  # a torch that was built without CUDA raises the second
        return False


def cores(count: int | Literal["auto"]) -> int:
    """The number that the `workers` setting means here."""
    if count != "auto":
        return count
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int:
    """The bytes that this process could ever have: the machine's, or its container's."""
    with suppress(OSError, ValueError):  # outside a container, the file is missing or says "max"
        return min(psutil.virtual_memory().total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return psutil.virtual_memory().total


@contextmanager
def worker_threads(count: int | Literal["auto"]) -> Iterator[Workers]:
    """A pool whose jobs each use one core.

    Small networks gain more from this than from threads inside an operation, and a sum taken on one thread
    comes out the same whatever the number of workers.
    """
    with _one_thread(), Workers(cores(count)) as pool:
        yield pool


@cache
def use_one_thread() -> None:
    """Compute as `worker_threads` does from now on, in a process that only runs clients."""
    (setting := _one_thread()).__enter__()
    atexit.register(setting.__exit__, None, None, None)


@contextmanager
def _one_thread() -> Iterator[None]:
    _keep_freed_memory()
    torch_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    gc.freeze()  # or every full collection would walk all of torch, and some Flower strategies ask for one a client
    try:
        with threadpool_limits(1), _repeatable_cudnn():
            yield
    finally:
        gc.unfreeze()
        torch.set_num_threads(torch_threads)


@contextmanager
def _repeatable_cudnn() -> Iterator[None]:
    """Not `cudnn.flags`, which raises once a program has used torch's `fp32_precision` switches."""
    cudnn: Any = torch.backends.cudnn
    wanted: list[tuple[Any, str, object]] = [(cudnn, "deterministic", True), (cudnn, "benchmark", False)]
    wanted += [(layers, "fp32_precision", "ieee") for layers in (cudnn.conv, cudnn.rnn)]
    with ExitStack() as undo:
        for owner, name, value in wanted:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def _keep_freed_memory() -> None:
    """Stop glibc from handing each step's activations back to the system, only to fault them in again.

    Once it has freed a large block, it keeps smaller ones, as after any large array. No setting is changed.
    """
    np.empty(31 << 20, np.uint8)
