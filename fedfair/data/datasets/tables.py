"""The tables that are known by name: where they come from, and what their columns mean."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from fedfair.config.table import TableSettings
from fedfair.data.datasets import german
from fedfair.data.datasets.download import data_folder, downloading
from fedfair.data.tables.source import Origin, Source
from fedfair.data.tables.spelling import listing, match_column, name_key, tidy, value_key
from fedfair.errors import InputError

_BUNDLED = Path(__file__).parents[1] / "bundled"
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"


@dataclass(frozen=True, kw_only=True)
class NamedSet:
    name: str
    description: str
    defaults: TableSettings
    files: Mapping[str, str]
    """Each file's name and SHA-256."""
    address: str | None = None
    """Where the files are downloaded from. Without one, they come with the package."""
    header: tuple[str, ...] = ()
    """The column names, for files that have none."""
    separator: str = ","
    features: tuple[str, ...] = ()
    """The only columns that a model may see, if not all."""
    why_not_others: str = ""
    private: tuple[str, ...] = ()
    """Columns that identify people, and are never read."""
    words: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def completed(self, settings: TableSettings) -> TableSettings:
        """`settings` with this set's own label and groups, wherever the user chose no others."""
        own = self.defaults
        changes: dict[str, object] = {"label": settings.label or own.label}
        changes["sensitive"] = sensitive = settings.sensitive or own.sensitive
        if name_key(changes["label"]) == name_key(own.label):
            given = settings.favourable
            changes["favourable"] = self.words.get(own.label or "", {}).get(given or "", given or own.favourable)
        if list(map(name_key, sensitive)) == list(map(name_key, own.sensitive)):
            changes["privileged"] = settings.privileged or own.privileged
        return settings.model_copy(update=changes)

    def read(self, data_dir: Path | None, notes: list[str]) -> Source:
        folder = data_folder(data_dir) / self.name if self.address else _BUNDLED
        if absent := [name for name in self.files if not (folder / name).is_file()]:
            self._download(absent, folder)
        notes.append(f"{self.name}: {self.description}.")
        return self.read_raw([folder / name for name in self.files])

    def is_raw(self, path: Path) -> bool:
        """Whether `path` would be laid out as the published files are, with no header."""
        return bool(self.header) and path.expanduser().is_file() and path.suffix.lower() in ("", ".data", ".test")

    def read_raw(self, paths: Sequence[Path]) -> Source:
        frame = pd.concat([self._read_one(path) for path in paths])
        frame = frame.drop(columns=[name for name in frame.columns if name in self.private or name.endswith(".1")])
        return Source.of(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), Origin(self.name))

    def decoded(self, source: Source) -> Source:
        """`source` with words in place of codes."""
        frame = source.frame.copy(deep=False)
        for column in self.words.keys() & set(frame.columns):
            words = {value_key(code): word for code, word in self.words[column].items()}
            spelled = {cell: words.get(value_key(cell), tidy(cell)) for cell in frame[column].dropna().unique()}
            frame[column] = frame[column].map(spelled).astype("str")
        return replace(source, frame=frame)

    def usable(self, columns: list[str], asked_for: Sequence[str], notes: list[str]) -> list[str]:
        """Those of `columns` that a model may see."""
        if not self.features:
            return columns
        usable = [name for name in columns if name in self.features or match_column(name, asked_for)]
        if others := [name for name in columns if name not in usable]:
            notes.append(f"{listing(others, 5)}: left out, as {self.why_not_others}.")
        return usable

    def _read_one(self, path: Path) -> pd.DataFrame:
        mend = f"Delete it, and {self.name} is downloaded again; a pool needs the same layout."
        try:
            frame = pd.read_csv(
                path,
                sep=self.separator,
                header=None if self.header else 0,
                skipinitialspace=True,
                comment="|" if self.header else None,  # adult.test opens with one
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} ({str(error).strip()}). {mend}") from error
        if self.header and frame.shape[1] in (len(self.header), len(self.header) - 1):  # a pool has no label
            return frame.set_axis(self.header[: frame.shape[1]], axis="columns")
        if self.header or not {*self.features, self.defaults.label} <= set(frame.columns):
            raise InputError(f"{path} does not have the columns of {self.name}. {mend}")
        return frame

    def _download(self, names: list[str], folder: Path) -> None:
        from torchvision.datasets.utils import download_url  # takes seconds to import

        with downloading(self.name, folder) as scratch:
            for name in names:
                download_url(f"{self.address}/{name}", scratch, name)
                if hashlib.sha256((scratch / name).read_bytes()).hexdigest() != self.files[name]:
                    raise RuntimeError(f"{name} arrived with the wrong checksum")


_ADULT_FEATURES = (
    *("age", "workclass", "education", "education-num", "marital-status", "occupation", "relationship"),
    *("race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income"),
)

_SETS = (
    NamedSet(
        name="made-up-loans",
        description="3,000 made-up loan decisions at five sites, biased against women; not real data",
        defaults=TableSettings(label="approved", favourable="yes", sensitive=("sex",), privileged=("male",)),
        files={"made_up_loans.csv": ""},
    ),
    NamedSet(
        name="adult",
        description="48,842 people in the 1994 US census; income over 50K, by sex (Becker and Kohavi)",
        defaults=TableSettings(label="income", favourable=">50K", sensitive=("sex",), privileged=("Male",)),
        address=f"{_UCI}/adult",
        files={
            "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
            "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
        },
        header=(*_ADULT_FEATURES[:2], "fnlwgt", *_ADULT_FEATURES[2:]),
        features=_ADULT_FEATURES,
        why_not_others="it is the census's sampling weight",
        words={"income": {"<=50K": "<=50K", ">50K": ">50K"}},  # adult.test ends them with a full stop
    ),
    NamedSet(
        name="german",
        description="1,000 German credit applicants; good credit, by age from 45 (Hofmann)",
        defaults=TableSettings(label="credit", favourable="good", sensitive=("age",), privileged=(">=45",)),
        address=f"{_UCI}/statlog/german",
        files={"german.data": "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871"},
        header=german.COLUMNS,
        separator=" ",
        words=german.WORDS,
    ),
    NamedSet(
        name="compas",
        description="7,214 defendants in Broward County; no re-offence in two years, by race (ProPublica)",
        defaults=TableSettings(
            label="two_year_recid", favourable="no re-offence", sensitive=("race",), privileged=("Caucasian",)
        ),
        address="https://raw.githubusercontent.com/propublica/compas-analysis/bafff5da3f2e45eca6c2d5055faad269defd135a",
        files={"compas-scores-two-years.csv": "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d"},
        features=(
            *("sex", "age", "age_cat", "race", "juv_fel_count", "juv_misd_count", "juv_other_count"),
            *("priors_count", "c_charge_degree"),
        ),
        why_not_others="they are case details, COMPAS's own scores, or known only after the outcome",
        words={"two_year_recid": {"0": "no re-offence", "1": "re-offence"}},
        private=("name", "first", "last", "dob", "c_case_number", "r_case_number", "vr_case_number"),
    ),
)
SETS = {each.name: each for each in _SETS}
NAMED = {each.name: each.description for each in _SETS}
