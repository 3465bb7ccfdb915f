import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap

from fedfair.acquisition.description import describe
from fedfair.acquisition.outcome import compare, stratified_hold_out


@given(st.integers(0, 999), st.integers(10, 300), st.floats(0.1, 0.9))
def test_every_group_and_label_is_held_out_in_proportion(seed, count, share):
    random = np.random.default_rng(seed)
    labels, groups = random.integers(2, size=count), random.integers(-1, 3, size=count)
    train, held = stratified_hold_out(labels, groups, share, seed)
    assert sorted([*train, *held]) == list(range(count))
    strata = 2 * (groups + 1) + labels
    assert np.bincount(strata[held], minlength=8) == pytest.approx(share * np.bincount(strata, minlength=8), abs=1.001)


def test_intervals_match_a_bootstrap_of_the_rows(biased_rows):
    rows = biased_rows(600)
    rows.groups[:30] = -1
    before, after = (1.0 * (rows.features[:, 0] + lean * rows.groups > 0) for lean in (1, 0.5))
    ours = compare(before, after, rows, 1, "demographic-parity", seed=0)

    def figures(before, after, labels, groups):
        first, last = (each[groups == 0].mean() - each[groups == 1].mean() for each in (before, after))
        right = np.mean(after == labels)
        return last, right, abs(first) - abs(last), right - np.mean(before == labels), -last

    columns = before, after, rows.labels, rows.groups
    theirs = bootstrap(columns, figures, paired=True, method="percentile", n_resamples=3000, rng=0)
    names = ["gap", "accuracy", "narrowed", "accuracy_change", "lead"]
    assert [ours[name] for name in names] == pytest.approx(figures(*columns))
    assert [ours[f"{name}_low"] for name in names] == pytest.approx(theirs.confidence_interval.low, abs=0.01)
    assert [ours[f"{name}_high"] for name in names] == pytest.approx(theirs.confidence_interval.high, abs=0.01)


def test_the_description_names_what_was_planted_and_nothing_else():
    random = np.random.default_rng(0)
    pool = pd.DataFrame(
        {
            "age": random.integers(20, 70, 4000).astype(float),
            "town": pd.Categorical(random.choice(["Ely", "Rye", "Wem"], 4000)),
            "noise": random.normal(size=4000),
        }
    )
    kinds, names = random.integers(2, size=4000), ["sex is F", "sex is M"]
    chosen = np.flatnonzero((pool.age >= 60) & (pool.town == "Rye") & (kinds == 0))
    [sentence] = describe(pool, kinds, names, chosen)
    assert sentence.startswith(f"{len(chosen)} rows (100%) where sex is F.")
    assert "age is 60 or more (100%" in sentence
    assert "town is Rye (100%" in sentence
    assert "noise" not in sentence
    assert not any("apart" in each for each in describe(pool, kinds, names, np.arange(60)))
    assert describe(pool, kinds, names, np.arange(0)) == []


def test_a_count_at_its_floor_is_described_by_its_value():
    pool = pd.DataFrame({"priors": np.arange(900.0) % 3})
    [sentence] = describe(pool, np.zeros(900, dtype=int), ["sex is F"], np.arange(0, 900, 3))
    assert "priors is 0 (100%, against 33%)" in sentence
