"""Running a contender in a process of its own, offline, and watching its memory."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import psutil

from fedfair.data.datasets.download import data_folder
from fedfair.flower.ray_grid import OFFLINE, private_home

_DEADLINE_SECONDS = 1_800


class Watched(NamedTuple):
    folder: Path
    seconds: float
    peak: int
    """The most resident memory of the process and its children together, in bytes."""


@contextmanager
def watched(*arguments: str, python: str = sys.executable) -> Iterator[Watched]:
    """Run Python with `arguments` in a scratch folder, which lasts for the block. No child is left behind."""
    with private_home() as home, Path(home, "log").open("w") as log:
        own = {"HOME": home, "FEDFAIR_DATA": str(data_folder(None).resolve())}
        own["MPLCONFIGDIR"] = os.environ.get("MPLCONFIGDIR", str(Path.home() / ".cache" / "matplotlib"))
        began, peak, command = perf_counter(), 0, [python, *arguments]
        process = psutil.Popen(command, cwd=home, env=os.environ | OFFLINE | own, stdout=log, stderr=subprocess.STDOUT)
        family = {psutil.Process(process.pid)}
        try:
            while process.poll() is None and perf_counter() < began + _DEADLINE_SECONDS:
                with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                    family.update(alive := [process, *process.children(recursive=True)])
                    peak = max(peak, sum(each.memory_info().rss for each in alive))
                    process.wait(0.25)
        finally:
            for each in family:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        if process.wait():
            raise RuntimeError(f"{' '.join(arguments)} failed:\n{Path(home, 'log').read_text()[-3000:]}")
        yield Watched(Path(home), perf_counter() - began, peak)
