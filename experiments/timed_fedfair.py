"""The benchmark's own contender: whole `cgsv` rounds through the public API. Writes when each one ended."""

import json
from pathlib import Path
from time import perf_counter

import typer

import fedfair

WORK = {"model": "cnn", "partition": "uni", "clients": 10, "examples": 6_000, "batch_size": 32, "lr": 0.15}


def main(dataset: str, rounds: int) -> None:
    ends: list[float] = []
    fedfair.run(
        set=WORK,
        dataset=dataset,
        strategy="cgsv",
        rounds=rounds,
        device="cpu",
        eval_every=0,
        standalone=False,
        on_round=lambda _: ends.append(perf_counter()),
    )
    Path("times.json").write_text(json.dumps(ends))


if __name__ == "__main__":
    typer.run(main)
