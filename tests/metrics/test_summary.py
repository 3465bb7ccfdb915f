import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.stats import sem
from sklearn.calibration import calibration_curve
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples, Schema
from fedfair.metrics.intervals import interval
from fedfair.metrics.scores import table_scores
from fedfair.metrics.summary import summarise
from fedfair.training.tasks import Classification

COLUMNS = ["standalone", "score", "tuned", "online", "value"]


@given(st.integers(0, 10_000))
def test_the_summary_matches_scipy(seed):
    clients = pd.DataFrame(np.random.default_rng(seed).random((12, 5)).round(1), columns=COLUMNS)
    summary = summarise(clients)
    for figures, scores in ((summary, clients.score), (summary["tuned"], clients.tuned)):
        gains = (scores - clients.standalone).to_numpy()
        expected = {
            "mean": np.mean(scores),
            "min": min(scores),
            "max": max(scores),
            "std": np.std(scores.to_numpy()),
            "pearson": stats.pearsonr(clients.standalone, scores).statistic,
            "spearman": stats.spearmanr(clients.standalone, scores).statistic,
            "mean_gain": gains.mean(),
            "min_gain": gains.min(),
            "share_helped": (gains > 0).mean(),
        }
        assert {key: figures[key] for key in expected} == pytest.approx(expected)
    assert summary["online"]["pearson"] == pytest.approx(stats.pearsonr(clients.value, clients.online).statistic)


def test_what_is_undefined_is_none():
    equal = summarise(pd.DataFrame({"standalone": [0.1, 0.2, 0.4], "score": 0.7}).reindex(columns=COLUMNS))
    assert (equal["pearson"], equal["spearman"], equal["std"], equal["mean"]) == (None, None, 0, 0.7)
    assert set(equal["online"].values()) == {None}
    alone_unknown = summarise(pd.DataFrame({"score": [0.1, 0.2]}).reindex(columns=COLUMNS))
    assert {alone_unknown[key] for key in ("pearson", "spearman", "mean_gain", "min_gain", "share_helped")} == {None}


def test_intervals_are_students():
    values = pd.Series([0.9, np.nan, 0.95, 0.97])
    mean, half_width = interval(values)
    expected = stats.ttest_1samp(values.dropna(), 0).confidence_interval()
    assert (mean - half_width, mean + half_width) == pytest.approx(tuple(expected))
    assert np.isnan(interval(pd.Series([0.9]))[1])


@pytest.mark.parametrize("classes", [2, 4])
def test_table_scores_match_scikit_learn_and_fairlearn(classes):
    rng = np.random.default_rng(0)
    y, groups = rng.integers(classes, size=400), rng.integers(2, size=400)
    logits = rng.normal(size=(40, classes))[rng.integers(40, size=400)] + np.eye(classes)[y]  # with ties
    schema = Schema(tuple("abcd"[:classes]), ("f", "m"), favourable=1, privileged=1)
    chances, decisions = special.softmax(logits, axis=1), logits.argmax(axis=1)
    rates = MetricFrame(metrics=selection_rate, y_true=y, y_pred=decisions, sensitive_features=groups).by_group
    scores = table_scores(logits, Examples(logits, y, groups), Classification(schema, RunConfig()))
    errors = [sem(decisions[groups == group] == 1) for group in (0, 1)]
    assert scores.pop("gap_error") == pytest.approx(np.hypot(*errors), rel=0.02)
    if classes == 2:
        real, predicted = calibration_curve(y, chances[:, 1], n_bins=10, strategy="uniform")
        counts = np.histogram(chances[:, 1], np.linspace(0, 1, 11))[0]
        assert scores.pop("calibration_error") == pytest.approx(np.abs(real - predicted) @ counts[counts > 0] / len(y))
        assert [scores.pop("specificity"), scores.pop("sensitivity")] == list(recall_score(y, decisions, average=None))
    assert scores == pytest.approx(
        {
            "auc": roc_auc_score(y, chances[:, 1] if classes == 2 else chances, multi_class="ovr"),
            "balanced_accuracy": balanced_accuracy_score(y, decisions),
            "gap": rates[0] - rates[1],
        }
    )
