"""Where `fit` meets advertising: named channels, or a formula with their curves."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fitline.applications import Application
from fitline.errors import FitlineError
from fitline.media.options import ChannelOptions
from fitline.messages import _
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.methods.inputs import Job
    from fitline.methods.problem import Problem
    from fitline.model.model import Model

CURVE = re.compile("carryover|saturate")


class Media(ChannelOptions, Application):
    """A media model, for someone who knows their channels."""

    @staticmethod
    def takes(options: Mapping[str, Any]) -> bool:
        return options.get("channels") is not None or options.get("spend") is not None

    @classmethod
    def fit(cls, job: "Job") -> "Model":
        from fitline.media.fitting import fit_media

        return fit_media(job.data, job.target, job.options | {"cluster": job.cluster}, job.progress)

    @staticmethod
    def unasked(name: str) -> FitlineError:
        text = _("{option} is for a media model. Name the columns of spend with {channels}.")
        return FitlineError(text, option=Option(name), channels=Option("channels"))


class TunedFormula(Application):
    """A formula with carry-over or diminishing returns, whose open parameters are chosen first."""

    @staticmethod
    def takes(options: Mapping[str, Any]) -> bool:
        formula = options.get("formula")
        return isinstance(formula, str) and bool(CURVE.search(formula))

    @classmethod
    def fit(cls, job: "Job") -> "Model":
        from fitline.media.tuned_formula import fit_tuned

        with job.opened() as problem:
            return fit_tuned(problem)

    @staticmethod
    def prepared(problem: "Problem") -> "Problem":
        from fitline.media.tuned_formula import tuned

        return tuned(problem)[0]


APPLICATIONS = (Media, TunedFormula)
