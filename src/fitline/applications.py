"""The interface of an application: what a trade builds on the core, in a folder of its own.

The folder's `application` module lists its classes in `APPLICATIONS`. Every fit loads that module,
so it imports its own package's heavy parts only inside its methods.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.options import Options
from fitline.registry import provided

if TYPE_CHECKING:
    from fitline.data.dataset import Dataset
    from fitline.methods.inputs import Job
    from fitline.methods.problem import Problem
    from fitline.model.model import Model

OVERRULES = ("screen", "keep_rows", "drop_rows")  # the keywords that overrule a screening of rows


class Application(Options):
    """A way to fit that some keywords of `fit` ask for. Its fields are its options."""

    @staticmethod
    def takes(options: Mapping[str, Any]) -> bool:
        """Whether these keywords of `fit` ask for it."""
        raise NotImplementedError

    @classmethod
    def fit(cls, job: "Job") -> "Model":
        raise NotImplementedError

    @staticmethod
    def unasked(name: str) -> FitlineError:
        """The refusal of one of its options, in a fit that did not ask for it."""
        raise NotImplementedError

    @staticmethod
    def prepared(problem: "Problem") -> "Problem":
        """The problem with whatever its terms need before any method can fit them."""
        return problem

    @staticmethod
    def screened(model: "Model", rows: "Dataset", overrules: dict[str, Any]) -> "Dataset":
        """The rows by which to judge any model, given the values of the `OVERRULES`."""
        return rows

    @staticmethod
    def warnings(model: "Model") -> list[str]:
        """What it has to say of any model, its own or not. This changes no figure."""
        return []


def applications() -> list[type[Application]]:
    return [kind for module in provided("application") for kind in module.APPLICATIONS]


def application_for(options: Mapping[str, Any]) -> type[Application] | None:
    return next((kind for kind in applications() if kind.takes(options)), None)
