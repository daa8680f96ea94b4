"""Which sparse column becomes which term. Settled only once all levels are known."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from fitline.arrays import Integers, Sparse
from fitline.design.block import JOIN, MISSING, POOLED, Block, Key
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, Term, missing_group
from fitline.errors import FitlineError, suggestion
from fitline.io.batch import level_key
from fitline.messages import _

RARE = 5  # a level with fewer rows is pooled…
MANY_LEVELS = 20  # …in a column with more levels than this…
SEVERAL_LEVELS = 6  # …or with more than this, and under THIN rows a level
THIN = 3
ELIMINATE_FROM = 300  # levels from which least squares eliminates a category by group means
BASELINE, UNSEEN = -1, -2
Order = Callable[[str, str], tuple[int, float, str]]  # a sort key, from a column and a level


@dataclass(frozen=True)
class Group:
    """The terms that one group of sparse columns makes."""

    columns: tuple[str, ...]  # the features behind it
    start: int
    stop: int
    indices: dict[str, int]  # the term of each key that was seen and not pooled, or BASELINE
    kind: str  # "levels", "slopes" (levels times a number), "gap" or "columns" (SciPy's)
    categories: tuple[str, ...] = ()  # the columns whose levels make up a key


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """The model's terms: first the dense columns, then the groups."""

    terms: list[str]
    dense: int
    groups: dict[str, Group] = field(default_factory=dict)
    eliminated: str | None = None  # the name of `eliminated_group`
    pooled: dict[str, int] = field(default_factory=dict)  # rare levels, by column
    baselines: dict[str, str] = field(default_factory=dict)  # level keys, by column

    @property
    def eliminated_group(self) -> Group | None:
        """The large category that solvers eliminate by its means. Its terms are the last."""
        return self.groups[self.eliminated] if self.eliminated else None

    @property
    def n_solved(self) -> int:
        """How many terms come before the eliminated levels."""
        return group.start if (group := self.eliminated_group) else len(self.terms)

    @property
    def n_eliminated(self) -> int:
        return len(self.terms) - self.n_solved

    def without_elimination(self) -> "ColumnMap":
        """The same terms, for a solver that takes them all alike."""
        return replace(self, eliminated=None)

    def indices(self, keys: Sequence[Key]) -> Integers:
        """The term of each sparse column, or BASELINE, or UNSEEN. A new level joins any pool."""
        names = {name for name, _key in keys}
        known = {n: self.groups[n].indices if n in self.groups else {} for n in names}
        pools = {name: own.get(POOLED, UNSEEN) for name, own in known.items()}
        found = [known[n].get(key, UNSEEN if key == MISSING else pools[n]) for n, key in keys]
        return np.array(found, np.int64)

    def selector(self, keys: Sequence[Key]) -> Sparse:
        """The matrix from sparse columns with these keys to the terms after the dense ones."""
        from scipy.sparse import csr_array

        indices = self.indices(keys) - self.dense
        starts = np.append(0, np.cumsum(placed := indices >= 0))
        shape = len(keys), len(self.terms) - self.dense
        return csr_array((np.ones(starts[-1]), indices[placed], starts), shape=shape)

    def sparse(self, block: Block) -> Sparse:
        """The block's values for the terms after the dense ones, as CSR."""
        return block.sparse @ self.selector(block.keys)

    def sources(self, design: Design) -> list[tuple[str, ...]]:
        """The feature columns behind each term."""
        sources = [term.columns for term, _ in design.dense_terms for _ in term.names]
        for group in self.groups.values():
            if group.kind == "columns":
                return [(name,) for name in self.terms]
            sources += [group.columns] * (group.stop - group.start)
        return sources

    def places(self, design: Design) -> dict[Term, list[int]]:
        """Where the terms are that each term of the formula makes."""
        dense, places = dict(design.dense_terms), {}
        for term in design.terms:
            spans = [dense[term]] if term in dense else map(self.groups.get, term.groups)
            places[term] = [at for span in spans if span for at in range(span.start, span.stop)]
        return places

    def order(self, design: Design) -> Integers:
        """The terms' places in the formula's order, and then those of any that the fit added."""
        if not (design.explicit and self.groups):
            return np.arange(len(self.terms))
        written = [at for places in self.places(design).values() for at in places]
        return np.array([*dict.fromkeys([*written, *range(len(self.terms))])], np.int64)

    @cached_property
    def index(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self.terms)}


def settle(
    design: Design, keys: Sequence[Key], column_stats: ColumnStats, all_levels: bool = False
) -> ColumnMap:
    """The layout for the sparse columns that were seen.

    A penalty wants `all_levels`: with a baseline, its answer would depend on which level that is.
    """
    seen: dict[str, list[str]] = defaultdict(list)
    for name, key in keys:
        seen[name].append(key)
    if "" in seen:  # a SciPy matrix
        names = [column.name for column in design.columns]
        indices = {name: index for index, name in enumerate(names)}
        return ColumnMap(names, 0, {"": Group((), 0, len(names), indices, "columns")})
    if not seen:
        return ColumnMap(design.dense_names, len(design.dense_names))
    rare = {name: rare_levels(design, counts) for name, counts in column_stats.counts.items()}
    order = level_order(design)
    baselines = {} if all_levels else _baselines(design, column_stats, rare, order)
    terms, groups = list(design.dense_names), {}
    for term in design.terms:
        for lacked in (*((name,) for name in term.numeric_columns), term.numeric_columns):
            if (name := missing_group(lacked)) in seen and name not in groups:
                index = len(terms)
                groups[name] = Group(lacked, index, index + 1, {MISSING: index}, "gap")
                terms.append(name)
    leveled = [term for term in design.terms if term.categories]
    largest = None if all_levels else _to_eliminate(design, leveled, column_stats, rare)
    dropped = _dropped(design, leveled, baselines)
    chosen = {(f.columns[0], baselines.get(f.columns[0])) for f in design.factors if f.baseline}
    for term in sorted(leveled, key=lambda term: term is largest):
        own = partial(_chosen_last, chosen, order) if len(term.factors) > 1 else order
        for name, suffix in zip(term.groups, term.names, strict=True):
            start = len(terms)
            indices, combinations = _placed(term, seen[name], rare, dropped[term], start, own)
            terms += [_name(term, levels, suffix, column_stats) for levels in combinations]
            kind = "slopes" if suffix else "levels"
            groups[name] = Group(term.columns, start, len(terms), indices, kind, term.categories)
    eliminated = largest.groups[0] if largest else None
    sizes = {name: len(levels) for name, levels in rare.items() if levels}
    used = {name: key for drops in dropped.values() for name, key in drops.items()}
    return ColumnMap(terms, len(design.dense_names), groups, eliminated, sizes, used)


def level_label(column_stats: ColumnStats, column: str, key: str) -> str:
    return {MISSING: "(missing)", POOLED: "(other)"}.get(key) or column_stats.label(column, key)


def level_name(column_stats: ColumnStats, column: str, key: str) -> str:
    """A level as a term's name holds it, such as district[Riverside]."""
    return f"{column}[{level_label(column_stats, column, key)}]"


def pooled(design: Design, column_stats: ColumnStats) -> ColumnStats:
    """With the counts of the rare levels set apart."""
    counts, rare = dict(column_stats.counts), {}
    for name, levels in column_stats.counts.items():
        if keys := rare_levels(design, levels):
            counts[name] = {key: count for key, count in levels.items() if key not in keys}
            rare[name] = {key: count for key, count in levels.items() if key in keys}
    return replace(column_stats, counts=counts, rare=rare) if rare else column_stats


def rare_levels(design: Design, counts: dict[str, int]) -> set[str]:
    """The keys of a category's levels that are pooled."""
    is_thin = sum(counts.values()) < THIN * len(counts)
    many = len(counts) > (SEVERAL_LEVELS if is_thin else MANY_LEVELS)
    if POOLED in counts:  # a saved model's pool, whose levels are no longer known
        return {key for key, count in counts.items() if count < RARE} | {POOLED}
    if design.explicit or not design.pools or not many:
        return set()
    rare = {key for key, count in counts.items() if count < RARE}
    if len(named := rare - {MISSING}) > 1:
        return rare
    # A pool of one level gains nothing, except that a single row's name stays out of the file.
    return {key for key in named if counts[key] == 1}


def level_order(design: Design) -> Order:
    """Declared levels sort first, then numbers by value, then words, then the pool and the gap."""
    declared = (column for column in design.columns if column.levels)
    ranks = {c.name: {c.key(level): n for n, level in enumerate(c.levels)} for c in declared}

    def order(column: str, key: str) -> tuple[int, float, str]:
        if key and key in ranks.get(column, ()):
            return -1, ranks[column][key], key
        if key.lstrip("-").replace(".", "", 1).isdecimal() and key.count("-") < 2:
            return 0, float(key), key
        return (2 if key in (MISSING, POOLED) else 1), 0.0, key

    return order


def _chosen_last(
    chosen: set[tuple[str, str | None]], order: Order, column: str, key: str
) -> tuple[int, float, str]:
    """A chosen baseline sorts last, so that it is the one aliased where all levels are kept."""
    return (3, 0.0, key) if (column, key) in chosen else order(column, key)


def _baselines(
    design: Design, column_stats: ColumnStats, rare: dict[str, set[str]], order: Order
) -> dict[str, str]:
    """The first level in a formula or a categorical, as in R. Else the commonest reads best."""
    baselines = {}
    declared = {column.name for column in design.columns if column.levels}
    for name, counts in column_stats.counts.items():
        levels = sorted(counts.keys() - rare[name], key=partial(order, name)) or [POOLED]
        known = [key for key in levels if key not in (MISSING, POOLED)]
        baselines[name] = (
            levels[0]
            if design.explicit or name in declared or not known
            else max(known, key=counts.__getitem__)
        )
    for factor in design.factors if design.explicit else ():
        if factor.baseline is not None:
            baselines[factor.columns[0]] = _key_of(factor.baseline, factor.columns[0], column_stats)
    return baselines


def _key_of(level: str, column: str, column_stats: ColumnStats) -> str:
    """The key of a level as the user spelled it."""
    labels = {column_stats.label(column, key): key for key in column_stats.counts[column]}
    for key in (labels.get(level), level, level_key(level)):
        if key in column_stats.counts[column]:
            return key
    raise FitlineError(
        _("{column!r} has no level {level!r} to be the baseline. {hint}"),
        column=column,
        level=level,
        hint=suggestion(level, labels),
    )


def _dropped(
    design: Design, leveled: list[Term], baselines: dict[str, str]
) -> dict[Term, dict[str, str]]:
    """A category loses its baseline in a term if the term without it is in the model too."""
    present = {frozenset(term.factors) for term in design.terms}
    if design.intercept:
        present.add(frozenset())
    dropped: dict[Term, dict[str, str]] = {}
    for term in leveled:
        dropped[term] = {}
        for factor in term.factors:
            if factor.function == "C" and baselines:
                rest = frozenset(term.factors) - {factor}
                if rest in present:
                    dropped[term][factor.columns[0]] = baselines[factor.columns[0]]
                present.add(rest)  # with all its levels, the term spans the rest
    return dropped


def _to_eliminate(
    design: Design, leveled: list[Term], column_stats: ColumnStats, rare: dict[str, set[str]]
) -> Term | None:
    def size(term: Term) -> int:
        return len(column_stats.counts[term.categories[0]]) - len(rare[term.categories[0]])

    largest = max((term for term in leveled if len(term.factors) == 1), key=size, default=None)
    return largest if largest and design.intercept and size(largest) >= ELIMINATE_FROM else None


def _placed(
    term: Term,
    keys: list[str],
    rare: dict[str, set[str]],
    dropped: dict[str, str],
    start: int,
    order: Order,
) -> tuple[dict[str, int], list[tuple[str, ...]]]:
    """The term of each key, and the levels that each new term stands for."""
    names = term.categories
    levels_of = {}
    for key in keys:
        parts = zip(names, key.split(JOIN), strict=False)
        levels = tuple(POOLED if part in rare[name] else part for name, part in parts)
        levels_of[POOLED if levels == (POOLED,) and key != MISSING else key] = levels
    kept = {
        levels
        for levels in levels_of.values()
        if all(dropped.get(name) != key for name, key in zip(names, levels, strict=True))
    }
    combinations = sorted(kept, key=lambda levels: list(map(order, names, levels)))
    index = {levels: start + offset for offset, levels in enumerate(combinations)}
    return {key: index.get(levels, BASELINE) for key, levels in levels_of.items()}, combinations


def _name(term: Term, levels: tuple[str, ...], suffix: str, column_stats: ColumnStats) -> str:
    pairs = zip(term.categories, levels, strict=True)
    parts = [level_name(column_stats, name, key) for name, key in pairs]
    return ":".join([*parts, suffix] if suffix else parts)
