"""The settings of one simulation."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, field_validator

from fedfair.config.base import Settings
from fedfair.config.table import Budget, GapMetric, TableSettings, Texts, as_texts

MOST_CLIENTS = 100_000
DEFAULT_CLIENT = "honest"
Share = Annotated[float, Field(ge=0, le=1)]
Epsilon = Annotated[float, Field(ge=0.05, le=1_000)]
Level = Share | tuple[Share, ...]


class Stream(Settings):
    """Data that arrives over time."""

    slices: int = Field(default=0, ge=0)
    """Cut the data into this many slices and train on one a round; 0 trains on fixed shards."""


class Noise(Settings):
    """Clients that differ in the quality of their data.

    Client i of N has the share (i/N)·level of its examples changed. A list gives one share a client instead.
    """

    labels: Level = 0.0
    """The level of examples whose label is drawn at random."""
    features: Level = 0.0
    """The level of examples with Gaussian noise of deviation 1.2 on every feature."""
    missing: Level = 0.0
    """The level of examples with half their features zeroed."""


class Drift(Settings):
    """Levels of noise in the last round. Each moves there evenly from its level in the first."""

    labels: Level | None = None
    """The last level of noise.labels."""
    features: Level | None = None
    """The last level of noise.features."""
    missing: Level | None = None
    """The last level of noise.missing."""


class PrivateTraining(Settings):
    """DP-SGD, which takes the place of the usual local training under `epsilon`."""

    lr: PositiveFloat = 1.0
    """The learning rate of the first round."""
    clip: PositiveFloat = 1.0
    """The longest that one row's gradient may be."""
    steps: int = Field(default=10, ge=1, le=10_000)
    """The steps of an epoch. Each takes every row with the chance 1/steps."""


class RunConfig(TableSettings):
    """One simulation. Settings that are not given take the data set's and model's recipe."""

    strategy: str = "cgsv"
    """The reward rule: a name from `fedfair list`, file.py:Class or module:Class."""
    variant: str = ""
    """Words after the strategy's name in tables, such as beta=2. --sweep sets them."""
    condition: str = ""
    """Words that tell apart runs whose other settings differ, such as lr=0.1. --sweep sets them."""
    client: str = DEFAULT_CLIENT
    """The kind of client: a name from `fedfair list`, file.py:Class or module:Class."""
    mix: Texts = ()
    """The kinds of the first clients, one each, such as free-rider,label-flipper. The rest are of the kind client."""
    identities: int = Field(1, ge=1, le=100)
    """The member `poser` cuts its rows into this many parts, and joins as one client with each."""
    poser: int = Field(0, ge=0)
    """That member's number."""
    against_honesty: bool = False
    """Repeat the run without mix and identities, to show what deviating earned; in a comparison, by default."""
    dataset: str = "mnist-sample"
    """A name from `fedfair list`, or the path of an .npz file, a table or a folder of tables, or file.py:name."""
    data_dir: Path | None = None
    """Where named data sets are looked for, then downloaded to; by default FEDFAIR_DATA or ~/.cache/fedfair."""
    partition: str = "pow"
    """How the data is dealt: a name from `fedfair list`, column:NAME, files for a folder, or file.py:name."""
    alpha: float = Field(0.5, gt=0)
    """The concentration of the dirichlet partition; smaller is more uneven."""
    model: str = "mlp"
    """cnn, mlp, logistic, or file.py:factory."""
    scale: bool | None = None
    """Standardise your own arrays; by default yes, unless your own model seems to expect them as they are."""
    features: str = ""
    """A frozen network for the summary game, as file.py:factory; by default random features that suit the model."""
    most_features: int = Field(3_072, ge=32, le=3_072)
    """A limit on the built-in features of summaries. With fewer, `once` is quicker and a little less accurate."""
    clients: int = Field(10, ge=1, le=MOST_CLIENTS)
    """The number of clients."""
    examples: PositiveInt | None = None
    """The training examples, in total over all clients."""
    rounds: int = Field(30, ge=1, le=1_000_000)
    """The number of rounds."""
    epochs: int = Field(1, ge=1)
    """A client's passes over its data in a round."""
    batch_size: int = Field(32, ge=1)
    """The examples in one step of local training."""
    optimizer: Literal["sgd", "adam"] = "sgd"
    """The local optimiser. Each client keeps its moments between rounds."""
    lr: float = Field(0.1, gt=0)
    """The learning rate of the first round."""
    lr_decay: float = Field(0.977, gt=0, le=1)
    """The factor on the learning rate each round; 1 in a stream."""
    momentum: float = Field(0.0, ge=0, lt=1)
    """The momentum of sgd."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the split, the first model and all later draws."""
    budget: Budget = 0.1
    """The share of extra rows that a client may acquire."""
    pool_share: float = Field(0.0, ge=0, lt=1)
    """The share of each shard set aside to acquire from; 0.4 when a client of the job acquires."""
    metric: GapMetric = "demographic-parity"
    """The gap between groups that is reported, and that acquiring clients close."""
    eval_every: int = Field(1, ge=0)
    """Rounds between points of the learning curves; 0 scores at the end only. By default, about 10 points."""
    score: str = ""
    """What a model is scored by, in place of the task's usual score: macro-f1, auc or file.py:function."""
    score_on: Literal["test", "validation"] = "test"
    """The rows that scores come from. Choose settings on validation, and report on test."""
    folds: int = Field(1, ge=1, le=20)
    """Repeat the run, holding out another part of each site's rows each time; by default 5 if a site has under 500."""
    balance: bool = False
    """Weigh classes equally in training, and score balanced accuracy; by default where one has over 80% of the rows."""
    standalone: bool = True
    """Train each client alone too, as the baseline for fairness and gains."""
    contributions: bool = True
    """Also value each client's rows by the summary game, for up to 100 clients."""
    tune: bool = True
    """Also score each final model after one more pass over its client's own data."""
    final: bool = False
    """Repeat the run on all rows, the held-out ones too, and save those models in final/."""
    leave: Texts = ()
    """Members, by name or number, or all: the run is repeated without each, to show what the others would lose."""
    participation: float = Field(1.0, gt=0, le=1)
    """The share of the clients that is sampled to train in each round, under any strategy."""
    drop_out: float = Field(0.0, ge=0, lt=1)
    """The chance that a client misses a round."""
    on_failure: Literal["stop", "skip"] = "stop"
    """When a client fails: stop the run, or note it and go on with that round's other clients."""
    timeout: float = Field(3_600.0, gt=0, le=1e6)
    """The seconds that a round's replies may take."""
    epsilon: Annotated[tuple[Epsilon, ...], BeforeValidator(as_texts)] = ()
    """Differential privacy for each member's rows: one ε for all, or one a member."""
    delta: float = Field(1e-5, gt=0, lt=0.1)
    """The δ of that guarantee. Keep it below one over a member's rows."""
    checkpoint_every: float = Field(10.0, ge=0)
    """The least seconds between checkpoints; 0 writes none."""
    runtime: Literal["local", "ray"] = "local"
    """Where clients run: local, in this process; or ray."""
    ray_address: str | None = None
    """A running Ray cluster, as HOST:PORT or auto. Without it, Ray starts on this machine."""
    batch_clients: bool = True
    """Train many small clients as one batch, which equals training them one by one to rounding."""
    workers: PositiveInt | Literal["auto"] = "auto"
    """The threads that train and score; by default one a core. Results do not depend on it."""
    device: str = "auto"
    """cpu, cuda, cuda:N or mps; by default cuda when there is one. mps has one worker."""
    stream: Stream = Stream()
    noise: Noise = Noise()
    drift: Drift = Drift()
    dp_sgd: PrivateTraining = PrivateTraining()
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, exclude=True)
    """Each plug-in's own section, such as [cgsv]."""

    @field_validator("dataset", mode="before")
    @classmethod
    def _accept_path(cls, value: object) -> object:
        return str(value) if isinstance(value, Path) else value

    @classmethod
    def from_toml(cls, values: Mapping[str, Any]) -> Self:
        """Check settings in their TOML shape, where a table that is not a setting belongs to a plug-in."""
        options = {k: v for k, v in values.items() if k not in cls.model_fields and isinstance(v, dict)}
        return cls.parse({"options": options} | {k: v for k, v in values.items() if k not in options})

    def to_toml(self) -> dict[str, Any]:
        """The inverse of `from_toml`."""
        sections = {name: section for name, section in self.options.items() if section}
        return super().to_toml() | sections

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """These settings, with `defaults` for those that have not been set."""
        return self.model_copy(update={k: v for k, v in defaults.items() if k not in self.model_fields_set})

    @property
    def kinds(self) -> list[str]:
        """Each client's kind."""
        return [*self.mix, *[self.client] * (self.clients - len(self.mix))]

    @property
    def drifts(self) -> bool:
        """Whether the clients' noise changes from round to round."""
        return any(level is not None for level in vars(self.drift).values())

    def decay(self, round_: int) -> float:
        """The learning rate of a round, counted from 1, as a share of the first round's."""
        return self.lr_decay ** (round_ - 1)
