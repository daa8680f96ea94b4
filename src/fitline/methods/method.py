"""The interface of a method of fitting."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from fitline.methods.problem import FirstPass, Problem
from fitline.model.model import Model
from fitline.options import Options


@dataclass(frozen=True, kw_only=True)
class Method(Options, ABC):
    """A way to fit. Its fields are the options that it takes, and `__post_init__` checks them.

    `fitline.registry` lists the methods by name.
    """

    @abstractmethod
    def fit(self, problem: Problem) -> Model:
        """The model of the problem's rows, which may be read as often as needed."""

    @property
    def can_refit(self) -> bool:
        """Whether sufficient statistics are all that this method needs, so that it can update."""
        return False

    def refit(self, merged: FirstPass, old: Model) -> Model:
        """The model of the old rows and some new ones, from their merged statistics alone."""
        raise NotImplementedError
