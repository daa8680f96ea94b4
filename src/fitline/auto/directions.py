"""Which columns are held to one direction: those that the user names, and those that show one."""

from collections.abc import Mapping

import numpy as np

from fitline.auto.monotone import Shape, cost, shape_of
from fitline.auto.roles import ColumnRoles
from fitline.auto.shrinkage import RidgePosterior
from fitline.auto.terms import NumericColumn
from fitline.auto.trial import Trial
from fitline.design.design import Design
from fitline.errors import FitlineError, suggestion
from fitline.io.names import find_name
from fitline.messages import _
from fitline.spelling import Option

Names = bool | tuple[str, ...]  # True for all columns
SIGNS = {"positive": 1, "negative": -1, "free": 0}
CLEAR = 16.0  # a rise in χ², as of four standard errors, that rules a direction out
CHEAP = 9.0  # one that noise and the worst case of the interactions can explain
SLIGHT = 0.01  # a share of the noise variance that is not worth a wrong sign
MINOR = 0.1  # of the evidence for a direction: a dip this small does not undo it


def named_directions(design: Design, *options: Names) -> dict[str, int]:
    """The columns named as positive (1), negative (−1) and free (0), in that order of options."""
    features, found = [column.name for column in design.columns], dict[str, int]()
    for (option, sign), names in zip(SIGNS.items(), options, strict=True):
        for typed in () if isinstance(names, bool) else names:
            if not (name := find_name(typed, features)):
                raise FitlineError(
                    _("{option} names {name!r}, which is not a feature. {hint}"),
                    option=Option(option),
                    name=typed,
                    hint=suggestion(typed, features),
                )
            if found.setdefault(name, sign) != sign:
                raise FitlineError(_("{name!r} is given two directions. Keep one."), name=name)
    return found


def checked_directions(
    named: Mapping[str, int], roles: ColumnRoles, all_positive: bool, all_free: bool
) -> dict[str, int]:
    """The directions that the user asked for, with those given for all columns spelled out."""
    able = [name for name in roles.amounts if name not in (*roles.coordinates, roles.date)]
    able += roles.orders
    for name, sign in named.items():
        if sign and name not in able:
            raise FitlineError(
                _(
                    "{name!r} can have no direction: only a number that varies or a scale of "
                    "grades can, and no coordinate or date of the rows. Take it out of {option}."
                ),
                name=name,
                option=Option("positive" if sign > 0 else "negative"),
            )
    every = dict.fromkeys(able, int(all_positive)) if all_positive or all_free else {}
    return every | dict(named)


def directions(trial: Trial, roles: ColumnRoles, asked: Mapping[str, int]) -> dict[str, int]:
    """1 for each column whose effect must rise, and −1 if it must fall. In `asked`, 0 is free."""
    posterior, found = trial.posterior, {}
    labelled = [c.term.columns[0] for c in trial.encoding.candidates if c.family == "labels"]
    for name, number in roles.amounts.items():
        if name not in (*asked, *roles.coordinates, *labelled) and not number.is_date:
            found[name] = _shown(number, posterior, roles.priors.rises(name))
    for name in roles.orders.keys() - asked.keys():
        if (shape := _ordered(trial, name, roles.orders[name])) and cost(posterior, shape) < CLEAR:
            found[name] = 1
    found |= asked
    return {c.name: found[c.name] for c in trial.encoding.design.columns if found.get(c.name)}


def shapes(trial: Trial, roles: ColumnRoles, signs: Mapping[str, int]) -> list[Shape]:
    """Return the inequalities that hold these columns to their directions."""
    found = (
        shape_of(roles.amounts[name], sign, trial.posterior)
        if name in roles.amounts
        else _ordered(trial, name, roles.orders[name][::sign])
        for name, sign in signs.items()
    )
    return list(filter(None, found))


def _shown(number: NumericColumn, posterior: RidgePosterior, rises: bool) -> int:
    """The direction that the data shows, or 0.

    A column that is presumed to raise the target is held to that, unless its main
    effect says otherwise. Any other column must prove its direction, interactions included.
    """
    up, down = (cost(posterior, shape_of(number, s, posterior, whole=False)) for s in (1, -1))
    sign, against, support = (1, up, down) if up <= down else (-1, down, up)
    if rises:
        if up < max(CLEAR, SLIGHT * posterior.equations.count):
            return 1
        return sign if against < max(CLEAR, MINOR * support) else 0
    if support < CLEAR or against > CHEAP:
        return 0
    return sign if cost(posterior, shape_of(number, sign, posterior)) < CHEAP else 0


def _ordered(trial: Trial, name: str, keys: list[str]) -> Shape | None:
    """Return what makes the effects of these levels rise in this order, if two have a term."""
    indices = trial.encoding.column_map.indices([(f"C({name})", key) for key in keys])
    terms = indices[indices >= 0]
    steps = np.diff(np.eye(len(terms)), axis=0)
    return Shape(terms, steps, np.zeros(len(steps))) if len(steps) else None
