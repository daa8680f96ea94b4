"""What all the estimators share: checking input, predicting, and the way to a fitline model."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from fitline.arrays import Floats
from fitline.data.slots import label
from fitline.design.design import Design, array_design, plain_terms
from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.messages import _
from fitline.model.model import Model
from fitline.model.prediction import Predictions
from fitline.sklearn.checks import check_parameters, checked_weights
from fitline.sklearn.outcome import TargetFit
from fitline.sklearn.state import Arrays, TrainingState
from fitline.solvers.paths import MAX_GRAM


class EstimatorMixin:
    """Comes before a scikit-learn estimator among the bases."""

    coef_: Any
    intercept_: Any
    fit_intercept: bool
    n_features_in_: int
    _seen: TrainingState | None  # None for wide rows, once pickled
    _outcomes: list[TargetFit]
    _weighted: bool
    _streaming: bool  # whether `partial_fit` gave the latest rows
    _lists: tuple[str, ...] = ()  # the numeric parameters that may hold several values

    def predict(self, X: Any) -> Floats:
        """The predicted targets: one for each row, or one row for each."""
        if self._is_as_fitted(X) and hasattr(self, "coef_"):
            with np.errstate(invalid="ignore"):
                values: Floats = X @ self.coef_.T + self.intercept_
            if np.isfinite(values).all():
                return values
        return np.asarray(super().predict(X))  # type: ignore[misc]

    def predict_interval(self, X: Any, level: float = 0.95, *, target: int = 0) -> Predictions:
        """Predictions of one target with `lower` and `upper` ends, and `flags`."""
        model = self.summary(target)
        return model.predict_interval(
            validate_data(self, X, accept_sparse="csr", reset=False), level
        )

    def summary(self, target: int = 0) -> Model:
        """The fit of one target as a `fitline.Model`, which prints its summary and can be saved."""
        check_is_fitted(self)
        if not 0 <= target < len(self._outcomes):
            raise FitlineError(
                _("The target must be a number from 0 to {last}.").format(
                    last=len(self._outcomes) - 1
                )
            )
        if target not in (models := self._models):
            seen = self._training()
            models[target] = self._outcomes[target].model(seen, target, self._design(seen))
        return models[target]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no training row. A stream that is not too wide goes on from a summary."""
        state: dict[str, Any] = dict(super().__getstate__())  # type: ignore[call-overload]
        if isinstance(rows := state.get("_seen"), Arrays):
            goes_on = rows.suits_summary() or (self._streaming and rows.suits_summary(MAX_GRAM))
            state["_seen"] = rows.summarised() if goes_on else None
        return state

    def _training(self) -> TrainingState:
        if self._seen is None:
            raise FitlineError(
                _(
                    "This needs the training rows, which a pickle or copy of so wide a fit does "
                    "not hold. Call summary() before pickling, or fit again."
                )
            )
        if isinstance(self._seen, Arrays) and self._seen.suits_summary():
            self._seen = self._seen.summarised()  # an iterative fit put this off
        return self._seen

    def _is_as_fitted(self, X: Any) -> bool:
        width = getattr(self, "n_features_in_", None)
        return _is_plain(X) and X.shape[1:] == (width,) and not hasattr(self, "feature_names_in_")

    def _arrays(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
    ) -> tuple[Arrays, bool]:
        """The checked input, and whether `y` was flat. Summarising finds what is not finite."""
        check_parameters(vars(self), self._lists)
        if reset and _is_plain(X) and _is_plain(y) and X.ndim == 2 and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
            vars(self).pop("feature_names_in_", None)
        else:
            checks = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32]}
            X, y = validate_data(
                self, X, y, reset=reset, multi_output=True, ensure_all_finite=False, **checks
            )
        if sample_weight is not None:
            sample_weight = checked_weights(sample_weight, X.shape[0])
        self._weighted = sample_weight is not None or (not reset and self._weighted)
        single = X.dtype == np.float32 and (reset or self.coef_.dtype == np.float32)
        self._dtype, self._streaming = np.float32 if single else np.float64, not reset
        x = np.asarray(X) if isinstance(X, np.ndarray) else X.astype(np.float64, copy=False)
        targets = np.asarray(y.toarray() if hasattr(y, "toarray") else y, np.float64)
        return Arrays(x, targets.reshape(len(targets), -1), sample_weight), y.ndim == 1

    def _keep(
        self, seen: TrainingState, outcomes: list[TargetFit], *, flat: bool, flat_coef: bool
    ) -> None:
        self._seen, self._outcomes = seen, outcomes
        self._models: dict[int, Model] = {}
        coef = np.array([outcome.coef for outcome in outcomes], self._dtype)
        intercepts = np.array([outcome.intercept for outcome in outcomes], self._dtype)
        self.coef_ = coef[0] if flat_coef else coef
        self.intercept_ = (intercepts[0] if flat else intercepts) if self.fit_intercept else 0.0

    def _design(self, seen: TrainingState) -> Design:
        design = array_design(self.n_features_in_, self.fit_intercept, self._weighted, False)
        names = list(getattr(self, "feature_names_in_", ()))
        if not names or (seen.is_sparse and not isinstance(seen, Arrays)):
            return design  # a sparse matrix's summary knows the columns by their default names
        columns = tuple(Column(name, "number") for name in names)
        target, weights = (Column(label(role, names), "number") for role in ("y", "weights"))
        design = replace(design, target=target, weights=design.weights and weights)
        return replace(design, columns=columns, terms=plain_terms(columns))


def _is_plain(array: Any) -> bool:
    return type(array) is np.ndarray and array.dtype == np.float64 and array.size > 0
