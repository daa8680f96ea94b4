"""A model's absorbed effects, and what they add to new rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.absorbed import LevelIndex
from fitline.design.block import JOIN, is_missing
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design
from fitline.errors import FitlineError, listing, suggestion
from fitline.inference.effect_leverage import EffectLeverage
from fitline.io.batch import Batch, date_text
from fitline.messages import _, ngettext
from fitline.model.details import Details, require

if TYPE_CHECKING:
    from fitline.model.model import Model

LISTED_LEVELS = 1_000  # of each set, the commonest so many are offered in prompts and pictures


@dataclass(frozen=True, eq=False)
class EffectSet:
    """The effects of one column's levels, or of the combinations of several columns'."""

    index: LevelIndex
    effects: Floats  # on the fitted scale; their weighted mean is zero
    counts: Integers  # of rows
    lone: Integers  # the levels that have only singletons
    term_means: Floats  # (levels, terms): the levels' effects on the terms, which intervals need

    @cached_property
    def variance(self) -> float:
        """Of the effects over the rows: how far a new level may lie from an average one."""
        return float(np.average(self.effects**2, weights=self.counts))


@dataclass(frozen=True, eq=False)
class AbsorbedEffects(Details):
    """`model.absorbed`. A prediction is the intercept, the terms, and an effect from each set."""

    tag = "absorbed"

    sets: tuple[EffectSet, ...]  # the largest first
    centre: Floats  # the terms' means, about which `term_means` lie
    leverage: EffectLeverage
    singletons: int  # rows
    converged: bool
    explained: tuple[int, ...] = ()  # aliased terms that the effects explain, alone or with others
    formula_order: tuple[tuple[str, ...], ...] = ()
    dates: tuple[str, ...] = ()  # the columns whose numbers are dates

    @property
    def levels(self) -> dict[str, int]:
        """How many levels each set has, in the formula's order."""
        sizes = {part.index.columns: len(part.index) for part in self.sets}
        return {"^".join(columns): sizes[columns] for columns in self.formula_order}

    @property
    def groups(self) -> int:
        """Into how many groups the two largest sets fall, with no row between the groups."""
        return int(self.leverage.groups[0].max()) + 1 if self.leverage.groups else 1

    def effects(self, name: str) -> dict[Any, float]:
        """Each level's effect in one set, on the fitted scale. Combinations are tuples."""
        named = {part.index.name: part for part in self.sets}
        if not (part := named.get(name.replace(":", "^"))):
            text = _("{name!r} is not among the absorbed effects. {hint}")
            raise FitlineError(text, name=name, hint=suggestion(name, named))
        index, effects = part.index, part.effects.tolist()
        levels: list[Any]
        if index.numbers is not None:
            levels = [self._level(index.name, value) for value in index.numbers.tolist()]
        elif len(index.columns) == 1:
            levels = list((index.labels or {}).values())
        else:
            levels = [tuple(label.split(JOIN)) for label in (index.labels or {}).values()]
        return dict(zip(levels, effects, strict=True))

    def absorbed_rows(self, batch: Batch) -> "AbsorbedRows":
        return AbsorbedRows(self, batch)

    def why_no_update(self) -> str:
        return _("A model with absorbed effects cannot take new rows. Fit again on all the rows.")

    def check(self, model: "Model") -> None:
        leverage, sizes = self.leverage, [len(part.index) for part in self.sets]
        columns = [part.index.columns for part in self.sets]
        require(
            sorted(columns) == sorted(self.formula_order) == sorted(model.design.absorbed), "sets"
        )
        for part, size in zip(self.sets, sizes, strict=True):
            require(
                part.effects.shape == part.counts.shape == (size,) and part.counts.min() > 0, "sets"
            )
            require(part.term_means.shape == (size, len(model.coef)), "sets")
        require(self.centre.shape == model.coef.shape and len(leverage.own) == sizes[0], "sets")
        require(all(np.isfinite(part.effects).all() for part in self.sets), "sets")
        if (withheld := model.noise.withheld) and withheld.levels:
            require(
                [errors.shape for errors in withheld.levels] == [(n,) for n in sizes], "withheld"
            )
        later = zip(sizes[1:], leverage.partners, leverage.groups, leverage.variances, strict=True)
        for size, partners, groups, variances in later:
            require(len(groups) == len(variances) == size > partners.max(), "leverage")
            require(len(partners) == sizes[0] and partners.min() >= -1, "leverage")
        if exact := leverage.exact:
            exact.matrix.check_format()  # SciPy would read past an array's end
            require(exact.matrix.shape == (sizes[0], sum(sizes[1:])), "leverage")

    def describe(self) -> list[str]:
        sizes = (f"{name} ({count:,})" for name, count in self.levels.items())
        lines = [_("Absorbed effects, and their levels: {sets}.").format(sets=listing(sizes, 20))]
        if self.groups > 1:
            text = _(
                "{first} and {second} fall into {count:,} groups that no row links. Their effects "
                "compare only within a group."
            )
            first, second = (part.index.name for part in self.sets[:2])
            lines.append(text.format(first=first, second=second, count=self.groups))
        if self.singletons:
            text = ngettext(
                "{count:,} row is a singleton, alone in a level. It sets that level's effect, and "
                "counts for neither the slopes nor their standard errors.",
                "{count:,} rows are singletons, alone in a level. They set those levels' effects, "
                "and count for neither the slopes nor their standard errors.",
                self.singletons,
            )
            lines.append(text.format(count=self.singletons))
        return lines

    def warnings(self) -> list[str]:
        text = _("The solver stopped before it reached the optimum, so the fit is approximate.")
        return [] if self.converged else [text]

    def to_dict(self) -> dict[str, Any]:
        names = ("levels", "groups", "singletons", "converged")
        return {name: getattr(self, name) for name in names}

    def with_common_levels(self, stats: ColumnStats, design: Design) -> ColumnStats:
        """The statistics of the columns, with the commonest levels of those that are absorbed."""
        counts, labels = dict(stats.counts), dict(stats.labels)
        for part in sorted(self.sets, key=lambda part: len(part.index.columns)):
            common = np.argsort(-part.counts, kind="stable")[:LISTED_LEVELS]
            keys, spelled = part.index.keys(common), part.index.labels or {}
            for at, name in enumerate(part.index.columns):
                if name in counts or name in design.measured:
                    continue
                found = Counter[str]()
                for key, count in zip(keys, part.counts[common].tolist(), strict=True):
                    found[key[at]] += count
                counts[name] = dict(found)
                labels[name] = {
                    key: date_text(float(key)) if name in self.dates else spelled.get(key, key)
                    for key in found
                }
        return replace(stats, counts=counts, labels=labels)

    def _level(self, column: str, value: float) -> float | str:
        if column in self.dates:
            return date_text(value)
        return int(value) if value.is_integer() else value


class AbsorbedRows:
    """New rows among a model's absorbed effects. An unseen level is an average one."""

    def __init__(self, absorbed: AbsorbedEffects, batch: Batch) -> None:
        self.absorbed, self.batch = absorbed, batch
        self.codes = np.array([part.index.codes(batch) for part in absorbed.sets])

    def effects(self) -> Floats:
        return self.summed([part.effects for part in self.absorbed.sets])

    def term_means(self) -> Floats:
        """What the effects expect of each row's terms."""
        return self.absorbed.centre + self.summed([p.term_means for p in self.absorbed.sets])

    def leverage(self) -> Floats:
        return self.absorbed.leverage.of(self.codes)

    def unseen_variance(self) -> Floats:
        """The variance that unseen levels add, and levels that the data cannot compare."""
        variances = np.array([part.variance for part in self.absorbed.sets])
        unknown = self.codes < 0
        for index, apart in enumerate(self.absorbed.leverage.apart(self.codes), 1):
            unknown[[0, index]] |= apart
        return np.asarray(variances @ unknown)

    def marks(self) -> dict[str, Mask]:
        marks, sets = {}, [part.index for part in self.absorbed.sets]
        for index, codes in zip(sets, self.codes, strict=True):
            missing = np.any([is_missing(self.batch, name) for name in index.columns], axis=0)
            marks[f"unseen_level:{index.name}"] = (codes < 0) & ~missing
        for index, apart in zip(sets[1:], self.absorbed.leverage.apart(self.codes), strict=True):
            marks[f"unseen_combination:{sets[0].name}, {index.name}"] = apart
        return marks

    def summed(self, tables: Sequence[Floats]) -> Floats:
        """For each row, the sum of its levels' entries in `tables`, which has one for each set."""
        total = np.zeros((self.batch.size, *tables[0].shape[1:]))
        for table, codes in zip(tables, self.codes, strict=True):
            picked = table[codes]
            picked[codes < 0] = 0
            total += picked
        return total
