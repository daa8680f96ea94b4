"""What the maketables package asks of a model, by its plug-in format. It is never imported."""

from typing import TYPE_CHECKING, Any, cast

from fitline.model.results.terms import INTERCEPT

if TYPE_CHECKING:
    from fitline.model.model import Model

COLUMNS = ("b", "se", "t", "p", "ci95l", "ci95u")  # its names for those of a summary
STATISTICS = {  # and for those of `FitStatistics`
    "N": "count",
    "adj_r2": "adjusted_r2",
    "r2_within": "within_r2",
    "ll": "log_likelihood",
}


class MaketablesPlugin:
    """The base of `Model` that lets it be a column of `maketables.ETable`."""

    @property
    def __maketables_coef_table__(self) -> Any:
        table = cast("Model", self).summary().to_pandas().set_axis(COLUMNS, axis=1)
        return table.dropna(subset="b").rename(index={INTERCEPT: "Intercept"})

    @property
    def __maketables_depvar__(self) -> str:
        return cast("Model", self).design.target_term.names[0]

    @property
    def __maketables_fixef_string__(self) -> str:
        return "+".join(map("^".join, cast("Model", self).design.absorbed))

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        model = cast("Model", self)
        clusters = [column.name for column in model.design.cluster_columns]
        return {"vcov_type": model.inference and model.settings.errors, "clustervar": clusters}

    def __maketables_stat__(self, key: str) -> Any:
        model = cast("Model", self)
        others = {
            "fvalue": model.inference and model.inference.f,
            "f_pvalue": model.inference and model.inference.f_p_value,
            "n_clusters": getattr(model.noise.robust_covariance, "clusters", None),
        }
        return getattr(model.goodness, STATISTICS.get(key, key), others.get(key))
