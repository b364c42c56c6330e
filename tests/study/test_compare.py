import io

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evoboost as eb
from evoboost.cli.app import BASELINES
from evoboost.study.peers import PEERS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 2))
Y = 10 + X[:, 0] + X[:, 1] ** 2 + RNG.normal(0, 0.1, 100)
SMALL = {"hidden": 4, "steps": 30, "evaluations": 2000}
CONTROL = "bp-restarts (budget of ga-bp)"


class Guess(RegressorMixin, BaseEstimator):
    """Predicts the target of a random training row."""

    def __init__(self, random_state=0):
        self.random_state = random_state

    def fit(self, X, y):
        self.value_ = np.random.default_rng(self.random_state).choice(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.value_)


class OneColumn(RegressorMixin, BaseEstimator):
    """A linear model of one column."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.line_ = np.polyfit(X[:, self.column], y, 1)
        return self

    def predict(self, X):
        return np.polyval(self.line_, X[:, self.column])


@pytest.fixture(scope="module")
def result():
    return eb.compare(["bp", "ga-bp", Ridge()], X, Y, 4, **SMALL)


def test_the_controls_come_by_default(result):
    summary = result.summary()
    assert list(summary.index) == ["bp", "ga-bp", "Ridge", CONTROL, "baseline (mean)"]
    evaluations = summary["evaluations"]
    assert evaluations[CONTROL] == pytest.approx(evaluations["ga-bp"], rel=0.2)
    assert evaluations["ga-bp"] > 2000 + evaluations["bp"] / 2
    assert np.isnan(evaluations["Ridge"])


def test_a_real_difference_is_found_and_given_to_the_winner(result):
    tests = result.tests(against="Ridge").set_index("method")
    means = result.summary()["rmse"]
    assert tests.loc["bp", "difference"] == pytest.approx(means["bp"] - means["Ridge"])
    assert tests.loc["bp", "better"] == "bp"
    assert result.tests("r2", against="bp").set_index("method").loc["Ridge", "high"] < 0


def test_seeds_differ_and_share_one_compilation(result):
    runs = result.runs[result.runs["method"].isin(["bp", "ga-bp", CONTROL])]
    assert runs["rmse"].nunique() == 12
    assert not runs.loc[runs["run"] > 0, "compile_seconds"].any()


def test_test_targets_reach_neither_the_models_nor_the_budget():
    def predictions(y):
        records = eb.compare(["ga-bp"], X, y, 2, splits=[(range(80), range(80, 100))], **SMALL)
        return [run.prediction.values for runs in records.records.values() for run in runs]

    np.testing.assert_array_equal(predictions(Y), predictions(np.r_[Y[:80], -100 * Y[80:]]))


@pytest.mark.parametrize("noisy_first", [True, False])
def test_the_control_spends_the_budget_though_restarts_cost_more_on_one_split(noisy_first):
    # On noise BP stops within a few steps, so a restart there costs a fraction of the usual.
    y = np.r_[np.random.default_rng(1).normal(size=45), (X[:, 0] + X[:, 1] ** 2)[45:]]
    noisy, clean = (range(45), range(90, 100)), (range(45, 90), range(90, 100))
    splits = [noisy, clean] if noisy_first else [clean, noisy]
    settings = {"hidden": 4, "steps": 300, "evaluations": 20_000}
    spent = eb.compare(["ga-bp"], X, y, 4, splits=splits, **settings).summary().evaluations
    assert spent[CONTROL] == pytest.approx(spent["ga-bp"], rel=0.1)


def test_a_pipeline_gets_a_control_too():
    frame = pd.DataFrame(X, columns=["a", "b"], index=np.arange(100)[::-1])
    pipeline = make_pipeline(StandardScaler(), eb.EvoBoostRegressor("bp", 4, steps=30))
    summary = eb.compare({"scaled": pipeline}, frame, pd.Series(Y, frame.index), 2).summary()
    assert summary.loc["bp-restarts (budget of scaled)", "r2"] > 0.9


def test_a_trainer_is_a_method():
    trainer = eb.LevenbergMarquardt(30, bayesian=True, patience=20)
    runs = eb.compare([trainer, "bp"], X, Y, 2, hidden=4, steps=30, equal_budget=False).runs
    scores = runs.pivot(index="run", columns="method", values="rmse")
    assert scores["LevenbergMarquardt"].max() < scores["baseline (mean)"].min() / 3


def test_regression_scores_match_scikit_learn():
    y, folds = np.column_stack([Y, Y**2]), KFold(4)
    runs = eb.compare([Ridge()], X, y, 4, splits=folds, baseline=False).runs
    scoring = {
        "rmse": "neg_root_mean_squared_error",
        "mae": "neg_mean_absolute_error",
        "mape": "neg_mean_absolute_percentage_error",
        "r2": "r2",
    }
    reference = cross_validate(Ridge(), X, y, cv=folds, scoring=scoring)
    for name in scoring:
        np.testing.assert_allclose(abs(runs[name]), abs(reference[f"test_{name}"]))


def test_class_scores_match_scikit_learn():
    labels, folds = np.array(["low", "mid", "high"])[np.digitize(Y, [10, 11.5])], KFold(4)
    result = eb.compare([LogisticRegression(), RidgeClassifier()], X, labels, 4, splits=folds)
    runs = result.runs.set_index("method")
    scoring = {"accuracy": "accuracy", "macro_f1": "f1_macro", "log_loss": "neg_log_loss"}
    reference = cross_validate(LogisticRegression(), X, labels, cv=folds, scoring=scoring)
    for name in scoring:
        expected = abs(reference[f"test_{name}"])
        np.testing.assert_allclose(runs.loc["LogisticRegression", name], expected)
    assert runs.loc["RidgeClassifier", "log_loss"].isna().all()
    assert result.summary()["p_vs_best"].isna().idxmax() == result.summary()["accuracy"].idxmax()


def test_a_class_missing_from_training_gets_no_probability():
    labels = np.r_[np.where(Y[:99] > 11, 1, 2), 0]
    (run, _) = eb.compare([LogisticRegression()], X, labels, 2, splits="time").records[
        "LogisticRegression"
    ]
    assert run.prediction.probabilities.shape == (20, 3)
    assert not run.prediction.probabilities[:, 0].any()


def test_by_time_the_previous_row_is_a_baseline():
    summary = eb.compare([Ridge()], X, Y, 2, splits="time").summary()
    assert summary.loc["baseline (previous row)", "mae"] == pytest.approx(
        np.mean(abs(np.diff(Y)[-20:]))
    )


def test_mape_is_empty_where_a_target_is_zero():
    result = eb.compare([Ridge()], X, np.r_[Y[:99], 0], 2, splits=KFold(2), baseline=False)
    assert list(result.runs["mape"].isna()) == [False, True]
    assert result.summary()["mape"].isna().all()


def claims(methods, trials, seeds, data=lambda _: (X, Y), **options):
    results = (
        eb.compare(methods, *data(trial), seeds, baseline=False, random_state=trial, **options)
        for trial in range(trials)
    )
    return np.mean([result.tests()["significant"].any() for result in results])


@pytest.mark.parametrize("splits", ["random", "kfold"])
def test_a_method_against_itself_differs_no_more_often_than_the_level(splits):
    assert claims([Guess(1), Guess(2)], 40, 5, splits=splits, level=0.2) <= 0.2


@pytest.mark.parametrize(("splits", "seeds"), [("random", 15), ("time", 2)])
def test_the_luck_of_one_sample_is_no_difference(splits, seeds):
    # The columns are equally good. A plain paired t-test claims one in most of these samples.
    def data(trial):
        x = np.random.default_rng(trial).normal(size=(100, 2))
        return x, x.sum(axis=1)

    assert claims([OneColumn(0), OneColumn(1)], 20, seeds, data, splits=splits) <= 0.15


def test_a_method_has_other_seeds_only_when_told():
    runs = eb.compare([Guess(), Guess(), Guess(1)], X, Y, 3).runs.groupby("method")["rmse"]
    same, copy, other = (list(runs.get_group(f"Guess{end}")) for end in ("", " (2)", " (3)"))
    assert same == copy != other


def test_more_seeds_on_the_same_splits_are_not_more_evidence():
    few, many = (eb.compare([Ridge()], X, Y, n, splits=KFold(3)).tests() for n in (3, 12))
    np.testing.assert_allclose(few["p_value"], many["p_value"])


def test_one_run_claims_nothing():
    result = eb.compare([Ridge()], X, Y, 1)
    assert result.summary()["rmse_low"].isna().all()
    assert not result.tests()["significant"].any()


def test_a_control_does_not_replace_a_method_of_its_name():
    assert len(eb.compare({"baseline (mean)": Ridge()}, X, Y, 2).summary()) == 2


def test_exports_return_what_they_write(result, tmp_path):
    for export in (result.to_csv, result.to_markdown, result.to_latex):
        assert export(tmp_path / "table") == (tmp_path / "table").read_text(encoding="utf-8")
    back = pd.read_csv(io.StringIO(result.to_csv(table="runs")))
    pd.testing.assert_frame_equal(back, result.runs)


@pytest.mark.parametrize(
    ("methods", "options", "cause"),
    [
        ([], {}, "empty"),
        (["bp", "gabp"], {}, "gabp.*'ga-bp'.*baselines are 'linear', 'svr'"),
        ([Ridge], {}, "scikit-learn estimator"),
        ([Ridge(), LogisticRegression()], {}, "mix"),
        ([Ridge()], {"hidden": 5}, "hidden"),
        (["bp"], {"sedes": 5}, "sedes"),
        (["bp"], {"seeds": 0}, "seeds"),
        (["bp"], {"metric": "accuracy"}, "metric"),
        (["bp", Ridge()], {"equal_budget": ["Ridge"]}, "equal_budget"),
        (["bp"], {"y": np.r_[np.nan, Y[1:]]}, "NaN"),
        (["bp"], {"y": Y[1:]}, "inconsistent"),
    ],
)
def test_bad_input_names_the_cause(methods, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        eb.compare(methods, **{"X": X, "y": Y} | options)


def test_the_command_line_offers_every_baseline():
    assert list(BASELINES) == list(PEERS)


def test_a_failed_run_names_its_method():
    with pytest.raises(ValueError, match="run 0 of the method 'LinearRegression'"):
        eb.compare([LinearRegression()], np.full_like(X, np.nan), Y)
