"""Flags: what a reader should know of a row before trusting its prediction."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.design.block import JOIN, MISSING, Coded, is_missing, levels_of
from fitline.design.column_map import UNSEEN
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.details import Marks
from fitline.model.term_rows import TermRows

if TYPE_CHECKING:
    from fitline.model.model import Model

USUAL_MISSING = 5  # if so many fitted rows lacked a category, lacking it earns no flag
GUESSED = ("missing:", "unreadable:", "unseen_level:", "unseen_combination:", "invalid:")


def column_marks(model: "Model", batch: Batch) -> Marks:
    """The flags that a column's own value earns."""
    design, column_stats = model.design, model.column_stats
    timed = design.clocks
    marks = {f"undated:{name}": np.isnan(batch.numbers[name]) for name in timed}
    for factor in design.factors if design.rememberers else ():
        marks |= factor.memory.marks(factor, batch) if factor.memory else {}
    only_absorbed = set(design.absorbed_columns).difference(design.categories)
    for column in design.columns:
        name = column.name
        unreadable = batch.unreadable.get(name, np.zeros(batch.size, bool))
        marks[f"unreadable:{name}"] = unreadable
        if name in timed:
            continue
        is_number = name in design.measured
        if name in column_stats.counts and not is_number and name not in only_absorbed:
            codes, keys, _labels = levels_of(batch, name)
            unseen = [key != MISSING and key not in column_stats.counts[name] for key in keys]
            marks[f"unseen_level:{name}"] = np.array(unseen, bool)[codes]
        if is_number and (extent := column_stats.extents.get(name)):
            values = batch.numbers[name]
            marks[f"outside_range:{name}"] = (values < extent.low) | (values > extent.high)
        if column_stats.counts.get(name, {}).get(MISSING, 0) < USUAL_MISSING:
            marks[f"missing:{name}"] = is_missing(batch, name) & ~unreadable
    return marks


def unsupported_marks(term_rows: TermRows, known: Marks) -> Marks:
    """Rows whose values were each fitted, but never together. `known` are their other flags."""
    model, marks = term_rows.model, term_rows.absorbed.marks() if term_rows.absorbed else {}
    for group in term_rows.block.groups:
        fitted = model.column_map.groups.get(group.name)
        if isinstance(group, Coded) and fitted and len(fitted.categories) > 1:
            counts = [model.column_stats.counts[name] for name in fitted.categories]
            unseen = term_rows.indices[group.name] == UNSEEN
            for index in np.flatnonzero(unseen).tolist():
                levels = zip(group.keys[index].split(JOIN), counts, strict=True)
                unseen[index] = all(key != MISSING and key in seen for key, seen in levels)
            marks[f"unseen_combination:{', '.join(fitted.categories)}"] = unseen[group.codes]
    if relations := model.noise.relations:
        departures = term_rows.times(relations.factor, relations.origin) - relations.centre
        # A value that was filled in need not keep a relation, and has its own flag.
        guessed = [rows for flag, rows in (known | marks).items() if flag.startswith(GUESSED)]
        broken = (np.abs(departures) > 1).T & ~np.any(guessed, axis=0)
        for term, rows in zip(relations.terms, broken, strict=True):
            marks[f"broken_relation:{model.column_map.terms[term]}"] = rows
    return marks


def explain_flag(model: "Model", flag: str) -> str:
    """A flag as a sentence."""
    code, _colon, name = flag.partition(":")
    if code == "outside_range":
        return _(
            "{name} is outside the data, which runs from {span}, so this is an extrapolation."
        ).format(name=name, span=model.features[name].span())
    if code == "unseen_level" and model.column_stats.pooled_rows(name) > 1:
        return _(
            "This {name} was rare in the data, or not in it. It counts as one of the rare ones, "
            "and the interval is wider."
        ).format(name=name)
    texts = {
        "unseen_level": _(
            "This {name} was not in the data. It counts as an average one, and the interval is "
            "wider."
        ),
        "unseen_combination": _(
            "These values of {name} were never together in the data, so the prediction is a guess."
        ),
        "broken_relation": _(
            "In the data, {name} always follows exactly from other terms. Here it does not, so "
            "the data cannot support this prediction."
        ),
        "no_weight": _("{name} is not above zero, so the interval is for a row of average weight."),
        "missing": _("{name} is missing, so the prediction is less sure."),
        "unreadable": _("{name} could not be read, and counts as missing."),
        "invalid": _(
            "{name} has a value that the model's terms cannot take, so there is no prediction."
        ),
        "undated": _("With no {name}, this is an average period."),
        "no_data": _("Nothing in this row could be used, so there is no prediction."),
        "excluded": _("This row does not meet the condition, so there is no prediction."),
        "negative": _("The prediction is negative, though every value in the data is positive."),
    }
    for part in model.parts:
        texts |= part.flag_texts()
    return texts[code].format(name=name)
