"""Where `fit` meets valuation: it looks at every automatic fit, which may be one of homes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fitline.applications import Application
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.spelling import Option
from fitline.valuation.options import SaleOptions

if TYPE_CHECKING:
    from fitline.data.dataset import Dataset
    from fitline.methods.inputs import Job
    from fitline.model.model import Model


class Valuation(SaleOptions, Application):
    @staticmethod
    def takes(options: Mapping[str, Any]) -> bool:
        return bool(options.get("auto"))

    @classmethod
    def fit(cls, job: "Job") -> "Model":
        from fitline.valuation.fitting import fit_sales

        with job.opened() as problem:
            return fit_sales(problem, SaleOptions.of(problem.settings))

    @staticmethod
    def unasked(name: str) -> FitlineError:
        text = _("Only an automatic fit has a use for {option}. Drop it, or add {cure}.")
        return FitlineError(text, option=Option(name), cure=Option("auto", True))

    @staticmethod
    def screened(model: "Model", rows: "Dataset", overrules: dict[str, Any]) -> "Dataset":
        from fitline.valuation.records import HomeDetails, are_homes

        options = SaleOptions.checked(**overrules)
        if options == SaleOptions() and not (HomeDetails.of(model) or are_homes(model)):
            return rows
        from fitline.valuation.sales import market_rows

        return market_rows(model, rows, options)

    @staticmethod
    def warnings(model: "Model") -> list[str]:
        from fitline.valuation.prices import nominal_warnings

        return nominal_warnings(model)


APPLICATIONS = (Valuation,)
