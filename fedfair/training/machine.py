"""Using the machine well: the device, and one single-threaded job on each core."""

import ctypes
import os
import platform
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal

import torch
from threadpoolctl import threadpool_limits

from fedfair.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def choose_device(wanted: str) -> str:
    """The device that the `device` setting means here."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cuda", *gpus, "cpu"] if gpus else ["cpu"]
    if wanted != "auto" and wanted not in present:
        raise InputError(f"This machine has no device {wanted!r}. Give --device one of: {', '.join(present)}.")
    return present[0] if wanted == "auto" else wanted


@contextmanager
def worker_threads(count: int | Literal["auto"]) -> Iterator[Executor]:
    """A pool whose jobs each use one core.

    Small networks gain more from this than from threads inside an operation, and a sum taken on one thread
    comes out the same whatever the number of workers.
    """
    _keep_freed_memory()
    torch_threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(_cores() if count == "auto" else count, "fedfair", torch.set_num_threads, (1,))
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=False):
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(torch_threads)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _keep_freed_memory() -> None:
    """Stop glibc from handing each step's activations back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
