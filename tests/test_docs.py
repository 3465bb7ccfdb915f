"""The commands and snippets of the README and docs/, at a small size."""

import re
import shlex
import shutil
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

from fedfair.data.partitions import CASES
from fedfair.experiments import reference
from fedfair.simulation import plans as planning

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:`(\w+\.toml)`:\n\n)?^```(sh|python|toml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ELSEWHERE = re.compile(r"make |pip |export |flower-|flwr |python -m fedfair\.experiments|.*--runtime ray")
"""Set-up, servers and benchmarks: test_installing, test_runtimes and test_experiments run those."""
REAL_DATA = {"mnist": "MNIST", "cifar10": "cifar10", "adult": "adult", "breastmnist": "medmnist"}


@pytest.fixture
def small(monkeypatch):
    """Two rounds of one seed, on a few rows, with no figures drawn. Real presets are planned, but not played."""
    plans = planning._plans

    def shrunk(given, grid, *more, **keywords):
        few = (
            {"examples": 200, "clients": 3, "tune": False}
            if given.get("dataset", "mnist").startswith(("mnist", "cifar"))
            else {}
        )
        if given.get("stream", {}).get("slices") or str(given.get("partition")) in CASES:
            few = {}
        if given.get("dataset") == "cartpole":
            few = {"rl": given.get("rl", {}) | {"steps": 20, "warm_up": 20, "episodes": 2}}
        least = {"rounds": 2, "score_on": "validation", "most_features": 128}
        return plans({**given, **few, **least}, grid.model_copy(update={"seeds": 1}), *more, **keywords)

    monkeypatch.setattr(planning, "_plans", shrunk)
    monkeypatch.setattr("fedfair.data.holding_out._MOST_VALIDATION", 200)
    shutil.copytree(ROOT / "examples", "examples")
    loans = pd.read_csv(files("fedfair.data.bundled") / "made_up_loans.csv")
    loans = loans.rename(columns={"site": "branch"}).assign(notes="none")
    loans[:900].to_csv("loans.csv", index=False)
    loans[:300].to_excel("loans.xlsx", index=False)
    loans[900:1200].drop(columns="approved").to_csv("offers.csv", index=False)
    Path("branches").mkdir()
    for name, rows in loans.groupby("branch"):
        rows.to_csv(f"branches/{name}.csv", index=False)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=pytest.mark.slow if page.parent != ROOT else ())
        for page in PAGES
        if BLOCK.search(page.read_text())
    ],
    ids=lambda page: page.name,
)
def test_a_page_runs_from_top_to_bottom(page, small, command, real_data, monkeypatch):
    for name, language, text in BLOCK.findall(page.read_text()):
        if name:
            Path(name).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), {"__name__": "snippet"})
        for line in text.replace("\\\n", "").splitlines() if language == "sh" else ():
            if ELSEWHERE.match(line):
                continue
            program, *words = shlex.split(line, comments=True)
            assert program == "fedfair"
            with monkeypatch.context() as patch:
                if words[0] == "reproduce":
                    words += ["--seeds", "1"]
                if is_real := words[0] == "reproduce" and not words[1].endswith(".toml"):
                    patch.setattr("fedfair.reproduction.jobs.Job.run", lambda *_: None)
                for folder in ["MNIST"] if is_real else [REAL_DATA[word] for word in words if word in REAL_DATA]:
                    patch.setenv("FEDFAIR_DATA", str(real_data(folder)))
                status, _, error = command(shlex.join(words))
            assert status == 0, f"{line}\n{error}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


def test_the_settings_page_is_current():
    assert (ROOT / "docs" / "settings.md").read_text() == reference.page() + "\n"
