"""What all the estimators share: checking input, predicting, and the way to a fitline model."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fitline.arrays import Floats
from fitline.design.design import Design, array_design, plain_terms
from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.messages import _
from fitline.model.model import Model
from fitline.model.prediction import Predictions
from fitline.sklearn.outcome import Outcome, model_from_rows, model_from_summary
from fitline.sklearn.state import Arrays, TrainingState


class EstimatorMixin:
    """Comes before a scikit-learn estimator among the bases."""

    coef_: Any
    intercept_: Any
    fit_intercept: bool
    _parameter_constraints: dict[str, Any]
    _seen: TrainingState
    _outcomes: list[Outcome]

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
            fit, seen = self._outcomes[target], self._seen
            if isinstance(seen, Arrays):
                model = model_from_rows(seen, target, fit, self._design(seen.x.shape[1]))
            else:
                model = model_from_summary(seen, target, fit, self._design(seen.width))
            models[target] = replace(model, intercept=fit.intercept, coef=fit.coef)
        return models[target]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags

    def _is_as_fitted(self, X: Any) -> bool:
        width = getattr(self, "n_features_in_", None)
        return _is_plain(X) and X.shape[1:] == (width,) and not hasattr(self, "feature_names_in_")

    def _arrays(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
    ) -> tuple[Arrays, bool]:
        """The checked input, and whether `y` was flat. Summarising finds what is not finite."""
        # `_validate_params` would inspect the signature, which takes a tenth of a small fit.
        validate_parameter_constraints(self._parameter_constraints, vars(self), type(self).__name__)
        if reset and _is_plain(X) and _is_plain(y) and X.ndim == 2 and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
            vars(self).pop("feature_names_in_", None)
        else:
            checks = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32]}
            X, y = validate_data(
                self, X, y, reset=reset, multi_output=True, ensure_all_finite=False, **checks
            )
        if sample_weight is not None:
            sample_weight = _check_sample_weight(
                sample_weight, X, dtype=np.float64, ensure_non_negative=True
            )
        x = np.asarray(X) if isinstance(X, np.ndarray) else X.astype(np.float64, copy=False)
        targets = np.asarray(y.toarray() if hasattr(y, "toarray") else y, np.float64)
        return Arrays(x, targets.reshape(len(targets), -1), sample_weight), y.ndim == 1

    def _keep(
        self, seen: TrainingState, outcomes: list[Outcome], *, flat: bool, flat_coef: bool
    ) -> None:
        self._seen, self._outcomes = seen, outcomes
        self._models: dict[int, Model] = {}
        coef = np.array([outcome.coef for outcome in outcomes])
        intercepts = np.array([outcome.intercept for outcome in outcomes])
        self.coef_ = coef[0] if flat_coef else coef
        self.intercept_ = (intercepts[0] if flat else intercepts) if self.fit_intercept else 0.0

    def _design(self, width: int) -> Design:
        design = array_design(width, self.fit_intercept, False, False)
        if not hasattr(self, "feature_names_in_"):
            return design
        columns = tuple(Column(name, "number") for name in self.feature_names_in_)
        target = Column("(target)" if "y" in self.feature_names_in_ else "y", "number")
        return replace(design, target=target, columns=columns, terms=plain_terms(columns))


def _is_plain(array: Any) -> bool:
    return type(array) is np.ndarray and array.dtype == np.float64 and array.size > 0
