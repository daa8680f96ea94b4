"""The interface of an estimator of a robust covariance."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from fitline.data.dataset import Blocks
from fitline.design.design import Design
from fitline.inference.covariance import RobustCovariance
from fitline.inference.scores import LinearFit
from fitline.settings import Settings
from fitline.stats.sufficient import SufficientStats


@dataclass(frozen=True)
class Estimator(ABC):
    """One kind of standard error. `fitline.inference.sandwich` lists them by name."""

    settings: Settings

    @abstractmethod
    def estimate(
        self, rows: Blocks, fit: LinearFit, stats: SufficientStats, parameters: int
    ) -> RobustCovariance:
        """One more pass over the rows. `parameters` is the k of the small-sample factor."""

    @abstractmethod
    def describe(self, covariance: RobustCovariance, design: Design) -> str:
        """A sentence for the summary."""

    def warnings(self, covariance: RobustCovariance, terms: Sequence[str]) -> list[str]:
        """When these errors should not be trusted. `terms` are the model's."""
        return []
