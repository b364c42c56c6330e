"""scikit-learn's usual baselines by name, on the same encoded and scaled rows as the networks."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import ensemble, linear_model, svm
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from evoboost.estimators.encoding import Encoder
from evoboost.estimators.fitting import Rows
from evoboost.estimators.inputs import Inputs, as_frame, check_groups
from evoboost.estimators.regressor import target_names
from evoboost.estimators.scaling import Scaler, Table

TUNING_ROWS = 600
TUNING_FOLDS = 3


@dataclasses.dataclass(frozen=True)
class _Job:
    """Encoded rows with one standardised target or with class numbers."""

    x: Table
    y: np.ndarray
    groups: np.ndarray
    classes: bool
    seed: int


def _linear(job: _Job) -> Any:
    if job.classes:
        return linear_model.LogisticRegression(max_iter=2000)
    return linear_model.RidgeCV(np.logspace(-4, 4, 17))  # pyright: ignore[reportArgumentType]


def _support_vectors(job: _Job) -> Any:
    """Its defaults often lose by far, so it is tuned by cross-validation on some of the rows."""
    machine = svm.SVC() if job.classes else svm.SVR()
    grid: dict[str, Any] = {"C": [0.3, 3, 30], "gamma": np.array([0.1, 0.5, 2.5]) / job.x.shape[1]}
    grid |= {} if job.classes else {"epsilon": [0.02, 0.2]}
    rows = np.random.default_rng(job.seed).permutation(len(job.x))[:TUNING_ROWS]
    x, y, groups = job.x[rows], job.y[rows], job.groups[rows]
    if len(np.unique(groups)) < TUNING_FOLDS:
        return machine
    folds = GroupKFold(TUNING_FOLDS).split(x, y, groups)
    usable = [(train, test) for train, test in folds if np.ptp(y[train]) > 0]
    if not usable:
        return machine
    scoring = "accuracy" if job.classes else "neg_mean_squared_error"
    search = GridSearchCV(machine, grid, scoring=scoring, cv=usable, refit=False).fit(x, y)
    return machine.set_params(**search.best_params_)


def _random_forest(job: _Job) -> Any:
    kind = ensemble.RandomForestClassifier if job.classes else ensemble.RandomForestRegressor
    return kind(random_state=job.seed)


def _gradient_boosting(job: _Job) -> Any:
    """The default of 20 rows to a leaf would leave a small table with hardly a split."""
    kind = ensemble.HistGradientBoostingRegressor
    return (ensemble.HistGradientBoostingClassifier if job.classes else kind)(
        learning_rate=0.05,
        max_iter=300,
        max_leaf_nodes=int(np.clip(len(job.x) // 50, 8, 31)),
        min_samples_leaf=int(np.clip(len(job.x) // 100, 3, 20)),
        max_features=0.5,
        random_state=job.seed,
    )


PEERS: dict[str, Callable[[_Job], Any]] = {
    "linear": _linear,
    "svr": _support_vectors,
    "svm": _support_vectors,
    "random-forest": _random_forest,
    "gradient-boosting": _gradient_boosting,
}


def peer_name(method: object) -> str | None:
    """The key in `PEERS` that a method spells, in any case and with spaces or hyphens."""
    name = method.lower().replace(" ", "-").replace("_", "-") if isinstance(method, str) else None
    return name if name in PEERS else None


@dataclasses.dataclass(eq=False, repr=False)
class Peer(BaseEstimator):
    """One of `PEERS` behind evoboost's encoder. `learners_` has its model for each target."""

    name: str = "linear"
    random_state: int = 0

    def _fit(self, X: Inputs, y: Table, targets: Table, groups: ArrayLike | None) -> None:
        """The encoder reads `y`, standardised or one-hot. A learner fits a column of `targets`."""
        frame: Any = as_frame(X)
        validate_data(self, frame, skip_check_array=True)
        rows = Rows.of(frame, y, np.ones(len(y)), check_groups(groups, len(y)))
        self.encoder_, x = Encoder.fit(frame, y, rows.weight, rows.groups)
        classes = isinstance(self, ClassifierMixin)
        jobs = [_Job(x, own, rows.groups, classes, self.random_state) for own in targets.T]
        self.learners_ = [PEERS[self.name](job).fit(x, job.y) for job in jobs]

    def _encode(self, X: Inputs) -> Table:
        frame: Any = as_frame(X)
        validate_data(self, frame, skip_check_array=True, reset=False)
        return self.encoder_.transform(frame)


class PeerRegressor(RegressorMixin, Peer):
    """A peer for numbers, which it learns standardised."""

    def fit(self, X: Inputs, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        table = np.asarray(y, float).reshape(np.shape(y)[0], -1)
        self.target_scaler_ = Scaler.fit(table, np.ones(len(table)))
        self.target_shape_ = np.shape(y)[1:]
        scaled = self.target_scaler_.transform(table)
        self._fit(X, scaled, scaled, groups)
        self.target_names_ = target_names(y)
        return self

    def predict(self, X: Inputs) -> np.ndarray:
        x = self._encode(X)
        scaled = np.column_stack([learner.predict(x) for learner in self.learners_])
        return self.target_scaler_.restore(scaled).reshape(len(x), *self.target_shape_)


class PeerClassifier(ClassifierMixin, Peer):
    """A peer for labels."""

    def fit(self, X: Inputs, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        self._fit(X, np.eye(len(self.classes_))[codes], codes[:, None], groups)
        return self

    def predict(self, X: Inputs) -> np.ndarray:
        return self.classes_[self.learners_[0].predict(self._encode(X))]

    @available_if(lambda peer: PEERS[peer.name] is not _support_vectors)
    def predict_proba(self, X: Inputs) -> np.ndarray:
        return self.learners_[0].predict_proba(self._encode(X))
