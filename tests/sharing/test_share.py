"""`fedfair share`, against known answers, independent calculations, and the conditions that each kind claims."""

import json
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import expit, lambertw, softmax
from scipy.stats import beta
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

import fedfair
from fedfair.sharing.kinds import effect, estimate, experiments, models
from fedfair.sharing.settings import ShareSettings
from fedfair.valuation.games import Game
from fedfair.valuation.targets import Standing


@pytest.fixture(autouse=True)
def no_plot(monkeypatch, request):
    if "figures" not in request.keywords:
        monkeypatch.setattr("fedfair.sharing.rewards_report.figure", lambda draw: "")


def standing_of(players, utility):
    return Standing.of(Game(players, lambda rows: [utility(row) for row in rows]), np.random.default_rng(0))


def dealt(table, parties, seed=0):
    return {f"p{k}": part for k, part in table.groupby(np.random.default_rng(seed).permutation(len(table)) % parties)}


def test_the_known_bound_on_rho():
    standing = standing_of(2, lambda own: [0, 7, 5, 8][own @ [1, 2]])
    assert standing.values == pytest.approx([5, 3])
    assert standing.largest_rho("rational") == pytest.approx(0.9201, abs=1e-4)


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_the_largest_rho_keeps_its_promise_and_no_larger_one_does(seed, players):
    covers = np.random.default_rng(seed).random((players, 12)) ** 3
    standing = standing_of(players, lambda own: np.log1p(own @ covers).sum())
    for promise in ("rational", "stable"):
        rho = standing.largest_rho(promise)
        held = standing.conditions(standing.targets(rho))
        assert held["feasible"] and held["efficient"] and held["fair"] and held[promise]
        assert (standing.targets(rho / 2) >= standing.targets(rho)).all()
        assert rho == 1 or (standing.whole * standing.shares ** (rho + 0.01) < standing.floors(promise)).any()


def test_a_useless_party_keeps_its_own_and_a_floor_out_of_reach_is_told():
    standing = standing_of(3, lambda own: 9 * own[0] + 2 * own[1] - 3 * own[2])
    targets = standing.targets(standing.largest_rho("stable"))
    assert targets[[0, 2]] == pytest.approx([9, -3])
    assert not standing.conditions(targets)["feasible"]


@pytest.mark.figures
@pytest.mark.parametrize("kind", ["estimate", "effect", "synthetic", "experiments", "models"])
def test_each_kind_gives_the_same_from_files_as_people_save_them(kind, command):
    parties, settings = import_module(f"fedfair.sharing.kinds.{kind}").example(np.random.default_rng(0))
    Path("data").mkdir()
    for name, table in parties.items():
        table.to_csv(f"data/{name}.csv", sep=";", decimal=",", index=False)
    flags = " ".join(f"--{key} {value}" for key, value in settings.items())
    summary = json.loads(command(f"share {kind} data {flags} --seed 0 --json --out o")[1])
    found = fedfair.load("o")
    assert found.summary == summary
    assert summary.get("conditions", {"rational": True})["rational"]
    assert all(len(reward) for name, reward in found.rewards.items())
    expected = fedfair.share(kind, {name: parties[name] for name in sorted(parties)}, seed=0, **settings).clients
    pd.testing.assert_frame_equal(found.clients, expected, check_dtype=False, atol=1e-9)
    assert "Report:" in command("report o")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("estimat example", "Did you mean 'estimate'"),
        ("estimate nowhere", "not a folder"),
        ("estimate example --rounds 2", "rounds is not for estimate"),
        ("estimate example --epsilon 1 --bounds heat=0:9", "--bounds COLUMN=LOW:HIGH for hours, grams"),
        ("effect example --treatment age", "must have two values"),
        ("experiments example --rounds 41", "can run 40 experiments"),
        ("models example --label plant", "No file has a column plant"),
    ],
)
def test_bad_input_is_explained(line, cause, command):
    status, _, error = command(f"share {line}")
    assert (status, cause in error, list(Path().iterdir())) == (2, True, [])


def regression(rng, rows, noise, slopes=(1, -0.5, 0.3)):
    x = rng.normal(size=(rows, len(slopes)))
    return pd.DataFrame(x).add_prefix("x").assign(y=2 + x @ slopes + rng.normal(0, noise, rows))


def test_the_mean_surprise_is_the_information_gain():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8, 3))
    sums = np.array(
        [np.column_stack([x.T @ x, x.T @ (x @ rng.normal(size=3) + rng.normal(size=8))]) for _ in range(4_000)]
    )
    assert estimate.worth(sums).mean() == pytest.approx(estimate.worth(sums[0], "information"), abs=0.06)


def test_values_converge_to_the_game_of_fisher_information_and_twice_the_noise_takes_four_times_the_rows():
    rng, misses = np.random.default_rng(0), []
    for rows in (30, 30_000):
        found = [
            estimate.share(
                {"a": regression(rng, rows, 1), "b": regression(rng, rows, 2)}, ShareSettings(label="y")
            ).clients
            for _ in range(3)
        ]
        misses.append(np.mean([abs(each.value[0] - each.value[1] - 0.5 * np.log(4**4)) for each in found]))
    assert misses[1] < 0.05 < misses[0]
    assert found[0].quota.tolist() == pytest.approx([30_000, 120_000], rel=0.04)
    matrices = np.array([np.eye(2), np.diag([10, 0.1]), np.diag([10, 0.1])])
    limit = standing_of(3, lambda own: own.any() and np.linalg.slogdet(np.tensordot(own, matrices, 1))[1] / 2)
    assert limit.values == pytest.approx([0.722, 0.446, 0.446], abs=1e-3)


@pytest.mark.parametrize(
    ("seed", "game", "dial"), [(0, "surprise", "noise"), (1, "information", "noise"), (2, "surprise", "temper")]
)
def test_estimates_rewards_are_worth_their_targets_and_the_best_is_least_squares(seed, game, dial):
    rng = np.random.default_rng(seed)
    parties = {str(rows): regression(rng, rows, 1) * [1, 100, 0.01, 7] + 50 for rows in (8, 60, 300, 2_000)}
    result = fedfair.share("estimate", parties, label="y", game=game, dial=dial, noise=7)
    assert result.clients.reward.tolist() == pytest.approx(result.clients.target.tolist())
    assert all(result.summary["conditions"].values())
    theirs = sm.OLS((rows := pd.concat(parties.values())).pop("y"), sm.add_constant(rows)).fit()
    assert result.rewards["2000"].coefficient.tolist() == pytest.approx(theirs.params.tolist(), rel=2e-3)
    assert result.rewards["2000"].error.tolist() == pytest.approx(theirs.bse.tolist(), rel=0.05)
    assert (result.rewards["8"].error > 2 * theirs.bse.to_numpy()).all()


def test_private_sums_recover_the_plain_ones_lose_value_with_noise_and_stay_calibrated():
    rng, truth = np.random.default_rng(0), np.array([0.1, 0.3, -0.2])
    x = np.column_stack([np.ones(3_000), rng.uniform(-0.5, 0.5, (3_000, 2))])
    y = x @ truth + rng.normal(0, 0.1, 3_000)
    np.testing.assert_allclose(
        estimate.private_sums(x, y, 0.1, 0, rng)[0], estimate.plain_sums(x, y, [slice(None)], 0.1)[0], rtol=1e-6
    )
    assert estimate.worth(0 * estimate.private_sums(x, y, 0.1, 1, rng)[0]) == 0
    means = [
        np.mean([estimate.worth(estimate.private_sums(x, y, 0.1, tau, rng)[0]) for _ in range(20)])
        for tau in (0, 1, 10)
    ]
    assert means == sorted(means, reverse=True)
    covered = []
    for _ in range(200):
        mean, covariance = estimate.posterior(
            estimate.private_sums(x, x @ truth + rng.normal(0, 0.1, 3_000), 0.1, 2, rng)[0]
        )
        covered.append((mean - truth) @ np.linalg.solve(covariance, mean - truth) < 7.81)
    assert np.mean(covered) > 0.9


def test_privacy_costs_value_and_its_noise_follows_no_default_seed():
    first, second = (fedfair.share("estimate", "example", epsilon="0.1,50,50").clients for _ in range(2))
    assert first.value[0] < first.value_without_privacy[0]
    assert not first.value.equals(second.value)


def test_the_effect_on_nhefs_is_statsmodels(real_data):
    table = pd.read_csv(real_data("sharing") / "sharing/nhefs.csv")
    result = fedfair.share("effect", dealt(table, 5), label="wt82_71", treatment="qsmk", seed=3)
    x = sm.add_constant(table.drop(columns=["qsmk", "wt82_71"]))
    fits = [sm.OLS(table.wt82_71[table.qsmk == arm], x[table.qsmk == arm]).fit() for arm in (0, 1)]
    gaps = fits[1].predict(x) - fits[0].predict(x)
    variance = sum(x.mean() @ fit.cov_params() @ x.mean() for fit in fits) + gaps.var(ddof=0) / len(x)
    assert [result.summary["effect"], result.summary["error"]] == pytest.approx([gaps.mean(), variance**0.5], rel=1e-4)
    in_grams = fedfair.share(
        "effect", dealt(table.assign(wt82_71=table.wt82_71 * 1e7), 5), label="wt82_71", treatment="qsmk", seed=3
    )
    pd.testing.assert_frame_equal(
        *(each.clients[["value", "alone", "reward"]] for each in (result, in_grams)), atol=1e-6
    )


def test_the_known_answers_on_ihdp(real_data):
    table = (
        pd.read_csv(real_data("sharing") / "sharing/ihdp_npci_1.csv", header=None)
        .drop(columns=[2, 3, 4])
        .add_prefix("c")
    )
    for error, expected in [("sound", 0.148), ("authors", 0.0477)]:
        summary = fedfair.share("effect", dealt(table, 5), label="c1", treatment="c0", error=error).summary
        assert [summary["effect"], summary["error"]] == pytest.approx([3.9611, expected], abs=6e-4)


def test_the_interval_covers_the_truth():
    rng, sums = np.random.default_rng(0), []
    for _ in range(2_000):
        x = np.column_stack([np.ones(300), rng.normal(size=(300, 3))])
        treated = rng.random(300) < expit(x[:, 1])
        sums.append(
            effect.arm_sums(x, x @ [1, 2, -1, 0] + treated * (2 + x[:, 2]) + rng.normal(0, 1 + treated), treated)
        )
    effects, errors = effect.estimates(np.array(sums))
    assert 0.93 < (np.abs(effects - 2) < 1.96 * errors).mean() < 0.97


@given(st.integers(0, 10_000), st.floats(1e-3, 300), st.floats(-30, 30))
def test_a_blurred_estimate_is_worth_its_target_and_keeps_the_sign(seed, below, truth):
    found, error = effect.blurred(-below, -400, (truth, 2), np.random.default_rng(seed))
    assert effect.worth(found, error, (truth, 2)) == pytest.approx(-below)
    assert found * truth >= 0
    level = 1 + 2 * below - ((found - truth) / 2) ** 2
    assert error == pytest.approx(2 * np.sqrt(-lambertw(-np.exp(-level), -1).real), rel=1e-4)


def test_a_hospital_that_treated_nobody_is_served():
    parties, settings = effect.example(np.random.default_rng(1))
    result = fedfair.share("effect", parties | {"untreated": parties["large"].query("drug == 'no'")[:50]}, **settings)
    assert result.clients.reward.tolist() == pytest.approx(result.clients.target.tolist(), abs=1e-6)
    assert result.summary["conditions"]["rational"]
    assert np.isnan(result.clients.effect_alone[3])


def credit_ratings(rng, counts):
    means = np.random.RandomState(2).uniform(size=(5, 2))
    return pd.DataFrame(means.repeat(counts, axis=0) + rng.normal(0, 200**-0.5, (sum(counts), 2)), columns=["a", "b"])


@pytest.mark.slow
def test_the_recorded_shares_of_synthetic_rows():
    rng = np.random.default_rng(0)
    credit_ratings(rng, [4_000] * 5).to_csv("candidates.csv", index=False)
    parties = {str(k): credit_ratings(rng, np.where(np.arange(5) == k, 960, 10)) for k in range(5)}
    for candidates in ("candidates.csv", None):
        shares = fedfair.share("synthetic", parties, candidates=candidates).clients.share.tolist()
        assert shares == pytest.approx([0.417, 0.710, 1, 0.320, 0.881], abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_synthetic_rows_are_worth_their_targets_by_a_plain_calculation(seed):
    rng = np.random.default_rng(seed)
    (candidates := credit_ratings(rng, [200] * 5)).to_csv("candidates.csv", index=False)
    parties = {str(k): credit_ratings(rng, rng.multinomial(100 * k, rng.dirichlet([0.4] * 5))) for k in (1, 2, 3)}
    result = fedfair.share("synthetic", parties, candidates="candidates.csv", seed=seed)
    everyone = pd.concat([*parties.values(), candidates])
    gamma = 0.5 / (result.summary["length"] * everyone.std(ddof=0).mean()) ** 2
    for (name, own), row in zip(parties.items(), result.clients.itertuples(), strict=True):
        for rows, worth in [(own, row.alone), (pd.concat([own, result.rewards[name].astype(float)]), row.reward)]:
            assert 2 * rbf_kernel(rows, everyone, gamma).mean() - rbf_kernel(rows, rows, gamma).mean() == pytest.approx(
                worth, abs=1e-4
            )
    assert result.clients.alone.min() == pytest.approx(0, abs=2e-3)
    assert result.clients.reward.tolist() == pytest.approx(result.clients.target.tolist(), abs=0.01)
    assert result.summary["conditions"]["rational"]


@pytest.mark.slow
def test_made_up_rows_have_the_tables_kinds_of_cells():
    table = pd.read_csv(Path(fedfair.__file__).parent / "data/bundled/made_up_loans.csv")[:600]
    table = table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.age, "D"))
    rows = pd.concat(fedfair.share("synthetic", dict(tuple(table.groupby("housing")))).rewards.values())
    assert set(rows.sex) == {"female", "male"}
    assert rows.age.between(table.age.min(), table.age.max()).all() and not (rows.age % 1).any()
    assert rows.day.str.startswith("2024-").all()
    assert "applicant_id" not in rows


def information(targets, picks, noise):
    matern = Matern(nu=1.5)
    before = matern(targets) + 1e-6 * np.eye(len(targets))
    after = before - matern(targets, picks) @ np.linalg.solve(
        matern(picks) + noise * np.eye(len(picks)), matern(picks, targets)
    )
    return (np.linalg.slogdet(before)[1] - np.linalg.slogdet(after)[1]) / 2


def test_gains_are_the_determinants_and_the_search_is_about_as_good_as_trying_everything():
    origin, found = np.zeros((1, 1)), []
    pair = [experiments.Process(origin, known, 0.5) for known in (origin[:0], origin)]
    assert experiments.gains(pair, np.array([0])) == pytest.approx(np.log(1 + 1 / 0.5) / 2, rel=1e-4)
    for seed in range(10):
        points, *targets = np.split(np.random.default_rng(seed).normal(size=(21, 2)), [12, 15, 18])
        processes = [experiments.Process(points, known, 0.01) for known in (points[:0], *targets)]
        free = np.split(np.arange(12), 3)
        plan = experiments.schedule(processes, free, 2, np.ones(3))
        assert experiments.gains(processes, plan.ravel()) == pytest.approx(
            [information(own, points[plan.ravel()], 0.01) for own in targets]
        )
        best = max(experiments.gains(processes, np.array(picks)).sum() for picks in product(*free))
        found.append(experiments.gains(processes, plan[0]).sum() / best)
    assert min(found) > 0.95


def test_on_the_band_gaps_every_lab_learns_more_than_alone_and_than_at_random(real_data):
    lines = (real_data("sharing") / "sharing/3-layer-band_gap.txt").read_text().splitlines()[1:]
    table = pd.DataFrame([line.split() for line in lines if line.strip()], columns=[*"abcdef", "gap"])
    clients = fedfair.share("experiments", dealt(table, 3), label="gap", rounds=15).clients
    assert (clients.reward > np.maximum(clients.alone, clients.random)).all()
    assert clients.value.sum() == pytest.approx(clients.reward.sum())


def test_weights_favour_a_party_and_finished_experiments_are_not_run_again():
    labs, settings = experiments.example(np.random.default_rng(0))
    even, leaning = (fedfair.share("experiments", labs, **settings, weights=each) for each in ("dynamic", "0.01,1,1"))
    assert leaning.clients.reward[0] > even.clients.reward[0]
    done = leaning.rewards["cold"]["row in file"] - 1
    labs = {name: lab.assign(result=pd.Series(1.0, done if name == "cold" else [])) for name, lab in labs.items()}
    assert not set(
        fedfair.share("experiments", labs, **settings, label="result").rewards["cold"]["row in file"] - 1
    ) & set(done)


def test_dirichlet_distances_and_fits():
    flat, leaning = np.array([1.0, 1]), np.array([3.0, 1])
    assert models.distance(flat, leaning, "chernoff") == pytest.approx(0.143841, abs=1e-6)
    assert models.distance(flat, leaning, "hellinger") == pytest.approx(0.517638, abs=1e-6)
    overlap = quad(lambda p: np.sqrt(beta.pdf(p, 2, 5) * beta.pdf(p, 4, 1.5)), 0, 1)[0]
    assert models.distance(np.array([2, 5.0]), np.array([4, 1.5]), "chernoff") == pytest.approx(-np.log(overlap))
    for alphas in ([0.4, 2, 7], [300, 20, 5]):
        assert models.fit_dirichlet(np.random.default_rng(0).dirichlet(alphas, 20_000)) == pytest.approx(
            alphas, rel=0.03
        )


def test_the_best_model_comes_first_where_the_published_game_puts_it_last():
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=1_000)
    vendors = {
        f"skill {skill}": pd.DataFrame(softmax(skill * np.eye(10)[labels] + rng.normal(size=(1_000, 10)), axis=1))
        .add_prefix("p")
        .assign(y=labels)
        for skill in (0, 1, 2, 3, 4, 6, 12)
    }
    clients = fedfair.share("models", vendors, label="y", pay=100).clients
    assert clients.value.is_monotonic_increasing
    assert (clients.pay.sum(), clients.pay[0]) == (pytest.approx(100), 0)
    guess = log_loss(labels, np.tile(np.bincount(labels) / 1_000, (1_000, 1)))
    assert clients.alone[2] == pytest.approx(guess - log_loss(labels, vendors["skill 2"].iloc[:, :10]), abs=1e-4)
    assert fedfair.share("models", vendors, label="y", game="chernoff").clients.value.idxmin() == 6
