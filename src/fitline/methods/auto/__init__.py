"""Automatic fitting: terms built and chosen from the data."""

from dataclasses import dataclass

from fitline.methods.auto.fitting import fit_auto
from fitline.methods.method import Method
from fitline.methods.problem import Problem
from fitline.model.model import Model


@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    """Builds curves, interactions, a map and a trend, and shrinks each as the data suggests."""

    screen: bool | None = None
    keep_rows: tuple[int, ...] = ()
    drop_rows: tuple[int, ...] = ()

    def fit(self, problem: Problem) -> Model:
        return fit_auto(problem)
