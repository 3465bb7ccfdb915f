"""One member that joins as several clients. The further ones come last, so that everyone keeps its id."""

from dataclasses import replace

import numpy as np

from fedfair.config.run import RunConfig
from fedfair.data.split import Split
from fedfair.errors import InputError


def with_identities(config: RunConfig) -> RunConfig:
    """`config`, counting each identity as a client."""
    return config.model_copy(update={"clients": config.clients + config.identities - 1})


def posing(data: Split, config: RunConfig) -> Split:
    """`data` with the poser's rows cut into equal parts."""
    if config.identities == 1:
        return data
    shards, clean, whole = list(data.shards), list(data.clean), data.shards[config.poser]
    if len(whole.data) < config.identities:
        raise InputError(f"Member {whole.name} has {len(whole.data)} rows, too few for {config.identities} identities.")
    for number, rows in enumerate(np.array_split(np.arange(whole.size), config.identities)):
        name = str(len(shards)) if isinstance(data.members[0], int) else f"{whole.name} ({number + 1})"
        shards.append(replace(whole, name=name, size=len(rows), data=whole.data[rows]))
        clean.append(data.clean[config.poser][rows])
        if not number:
            shards[config.poser], clean[config.poser] = replace(shards.pop(), name=whole.name), clean.pop()
    return replace(data, shards=shards, clean=clean)
