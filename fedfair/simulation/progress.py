"""What a callback is told after each round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fedfair.config.run import RunConfig
from fedfair.storage.runs import run_name


@dataclass(frozen=True)
class Progress:
    """One finished round. The lists hold one number a client."""

    config: RunConfig
    round: int
    metric: str
    scores: Sequence[float] | None = None
    """`None` unless this round was scored."""
    values: Sequence[float] | None = None
    shares: Sequence[float] | None = None
    without: str | None = None
    """The member left out, if this round belongs to a repeat that `leave` asked for."""
    final_scores: Sequence[float] | None = None
    """After the last round: the scores on all held-out rows. `scores` are on at most 1,000."""
    fold: int = 0
    """Which of the `folds` this round belongs to, from 0."""
    rounds_done: int = 0
    rounds_total: int = 0
    """These two count over the whole job, baselines included."""

    @property
    def run_name(self) -> str:
        """What a comparison calls this run's folder."""
        return run_name(self.config.to_toml())


Callback = Callable[[Progress], None]
