"""What is known of homes before any sale is seen, for automatic fitting to start from."""

from fitline.auto.priors import Priors
from fitline.io.batch import Batch, level_key
from fitline.valuation.vocabulary import family_of, is_desirable, is_grade_name, is_parcel_name

# From worst to best. A column is ordered if its name says so, and half its levels are on a scale.
SCALES = (
    "unsound, very poor, poor, needs work, low, below average, fair, average, above average, good,"
    " very good, excellent, superior, luxury, mansion",
    "po, fa, ta, gd, ex",
    "c6, c5, c4, c3, c2, c1",
    "q6, q5, q4, q3, q2, q1",
    "f, e, d-, d, d+, c-, c, c+, b-, b, b+, a-, a, a+",
    "毛坯, 简装, 中装, 精装, 豪装",
    "很差, 差, 较差, 一般, 较好, 良, 良好, 好, 优, 优秀",
)


class HomePriors(Priors):
    """More size, rooms or quality is worth more, grades have an order, and parcels sell twice."""

    def rises(self, name: str) -> bool:
        return is_desirable(name)

    def is_quantity(self, name: str) -> bool:
        # Levels have no order, and no grid could defend a jump from one year built to the next.
        return is_desirable(name) or bool(family_of(name, None))

    def repeats(self, name: str) -> bool:
        return is_parcel_name(name)

    def orders(self, batch: Batch) -> dict[str, list[str]]:
        found = {}
        for name in filter(is_grade_name, batch.levels):
            keys = set(batch.levels[name].keys)
            for scale in SCALES:
                order = [key for key in map(level_key, scale.split(",")) if key in keys]
                if len(order) >= max(2, len(keys) / 2):
                    found[name] = order
        return found
