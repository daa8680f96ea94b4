"""A model's results as strict JSON data, with the same keys in every language."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.model.effects import effects_record
from fitline.model.results.table import json_data

if TYPE_CHECKING:
    from fitline.model.model import Model

INFERENCE_KEYS = ("std_errors", "t_values", "p_values", "ci_lower", "ci_upper")
ROBUST_KEYS = ("clusters", "effective_clusters", "lags")


def record(model: "Model") -> dict[str, Any]:
    added = {"validation": model.validation.to_dict()} if model.validation else {}
    for part in reversed(model.parts):
        added |= {key: added.get(key, {}) | own for key, own in part.added_keys().items()}
    by_column = not (model.lists_terms or model.traits.table())
    data = {
        "target": model.target,
        "unit": model.design.target.unit,
        "transform": model.design.transform or None,
        "method": (model.instruments or model.traits).implied_method or model.settings.method,
        "intercept": model.intercept,
        "coefficients": _by_term(model, model.coef),
        **_inference(model),
        "typical_error": model.noise.sigma,
        **{
            name: getattr(model.goodness, name)
            for name in ("r2", "adjusted_r2", "df_resid", "log_likelihood", "aic", "bic")
        },
        **({"within_r2": model.goodness.within_r2} if model.design.absorbed else {}),
        "rows_read": model.account.rows_read,
        "rows_used": model.account.rows_used,
        "account": model.account,
        "features": list(model.features),
        "columns_left_out": model.left_out,
        "schema": model.schema.to_dict(),
        "pooled_levels": model.column_map.pooled,
        **({"effects": effects_record(model)} if by_column else {}),
        "warnings": model.warnings,
        **added,
    }
    return json_data(data)  # type: ignore[no-any-return]


def _by_term(model: "Model", values: Floats) -> dict[str, float]:
    return dict(zip(model.terms, values.tolist(), strict=True))


def _inference(model: "Model") -> dict[str, Any]:
    terms, inference, ols = model.column_map.terms, model.inference, model.unpenalised
    if not inference or not ols:
        return {"std_errors": dict.fromkeys(model.terms)}

    columns = dict(zip(INFERENCE_KEYS, inference.columns().values(), strict=True))
    robust = model.noise.robust_covariance
    return {
        **{name: _by_term(model, values[1:]) for name, values in columns.items()},
        "intercept_inference": {name: values[0] for name, values in columns.items()},
        "errors": model.settings.errors,
        "vif": _by_term(model, np.where(ols.vif > 0, ols.vif, np.nan)[model.order]),
        "aliased": {terms[a.term]: [terms[p] for p in a.partners] for a in ols.aliases},
        "rank": model.goodness.rank,
        "f": inference.f,
        "f_p_value": inference.f_p_value,
        "df_inference": inference.df,
        **({name: getattr(robust, name) for name in ROBUST_KEYS} if robust else {}),
        "residual_tests": ols.residual_tests and ols.residual_tests.to_dict(),
    }
