"""What is known of homes before any sale is seen, for automatic fitting to start from."""

from fitline.auto.priors import Priors, Volatility
from fitline.io.batch import Batch, level_key
from fitline.valuation.vocabulary import SCALES, Word, family_of, says

# What house prices do at the least. A boom that goes on carries them up by about a quarter.
HOUSE_PRICES = Volatility(drift=0.04, momentum=0.06, season=0.012, max_carry=0.25)


class HomePriors(Priors):
    """More size, rooms or quality is worth more, and grades have an order."""

    def rises(self, name: str) -> bool:
        return says(name, Word.DESIRABLE)

    def is_quantity(self, name: str) -> bool:
        # Levels have no order, and no grid could defend a jump from one year built to the next.
        return self.rises(name) or bool(family_of(name, None))

    def orders(self, batch: Batch) -> dict[str, list[str]]:
        """A column is ordered if its name says so, and half of its levels are on one scale."""
        found = {}
        for name in (name for name in batch.levels if says(name, Word.GRADE)):
            keys = set(batch.levels[name].keys)
            for scale in SCALES:
                order = [key for key in map(level_key, scale.split(",")) if key in keys]
                if len(order) >= max(2, len(keys) / 2):
                    found[name] = order
        return found
