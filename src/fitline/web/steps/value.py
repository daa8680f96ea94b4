"""The value of one home as its form changes. What is not typed is left to the library to assume."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response

from fitline.io.cells.typed import read_values
from fitline.messages import _
from fitline.model.effects import effects, is_ordered, plain
from fitline.model.feature import Feature
from fitline.model.inputs import optional_columns
from fitline.report.valuation_page import valuation_page
from fitline.valuation import wording
from fitline.valuation.options import row_numbers
from fitline.valuation.rates import read_rates
from fitline.valuation.results import Appraisal
from fitline.web.fields import Slider, slider, spelled
from fitline.web.fits import Fit
from fitline.web.forms import Problems, number, under
from fitline.web.pages import SHOWN_OR_SENT, download, go, page
from fitline.web.shelf import Viewed
from fitline.web.tables import table_file
from fitline.web.work import View

router = APIRouter(prefix="/value")
MAIN_ATTRIBUTES = 12  # the others are folded away, unless there are few in all
FEW_ATTRIBUTES = 20
LISTED_LEVELS = 30  # with more, a level is searched for by typing


class FormField(NamedTuple):
    feature: Feature
    slider: Slider | None
    main: bool
    has_rate: bool  # whether the appraiser may set what one unit is worth

    @property
    def listed(self) -> bool:
        return 0 < len(self.feature.levels) <= LISTED_LEVELS


def _fields(fit: Fit) -> list[FormField]:
    """The size and the district come first, and then the attributes that matter most."""
    model, lines, fields = fit.model, fit.valuer.lines, []
    first = [(name,) for name in (lines.size, *lines.location) if name]
    ranked = [effect.columns for effect in effects(model)]
    ranked.sort(key=lambda columns: first.index(columns) if columns in first else len(first))
    shown = len(ranked) if len(ranked) <= FEW_ATTRIBUTES else MAIN_ATTRIBUTES
    for rank, columns in enumerate(ranked):
        for name in columns:
            feature, typical, along = model.features[name], fit.valuer.typical[name], None
            if is_ordered(model, columns):
                along = slider(feature.column, feature.low, feature.high, float(typical))
            main = rank < shown or name == lines.date
            fields.append(FormField(feature, along, main, lines.is_quantity(name)))
    return fields


def _appraised(fit: Fit, given: dict[str, str], problems: Problems) -> Appraisal | None:
    """Each field is read alone first, so that a typo is shown beside it."""
    model = fit.model
    columns = {column.name: column for column in (*model.design.columns, *optional_columns(model))}
    home = {name: text for name, text in under("x:", given).items() if name in columns}
    for name, text in home.items():
        with problems.at(f"x:{name}"):
            read_values([columns[name]], {name: text})
    options = _choices(fit, given, home, problems) if fit.valuer.sales else {}
    if not problems.keys() - {"homes"}:
        with problems.at("home"), fit.named():
            return fit.valuer.value(home, label=given.get("label"), **options)
    return None


def _choices(
    fit: Fit, given: dict[str, str], home: dict[str, str], problems: Problems
) -> dict[str, Any]:
    """Where the appraiser overrules the choice of comparable sales, or their adjustments.

    A line for a column that the model does not use adds the home's own cell to `home`.
    """
    lines, options = fit.valuer.lines, {}
    readers: dict[str, Callable[[str, str], Any]]
    readers = {"choose": row_numbers, "reject": row_numbers, "comparables": _count}
    readers |= {"max_distance": number} if lines.coordinates else {}
    readers |= {"max_months": number} if lines.date else {}
    for name in readers.keys() & given.keys():
        with problems.at(name):
            options[name] = readers[name](name, given[name])
    named = {f"rate:{name}": name for name in (*lines.quantities, lines.date) if name}
    named |= {f"worth:{place}": name for place, name in under("line:", given).items()}
    rates = options["rates"] = {}
    for field in (field for field in named if field in given):
        with problems.at(field):
            (rate,) = read_rates(lines, {named[field]: given[field]}, fit.valuer.sales)
            rates[rate.name] = given[field]
            if rate.unused and (cell := given.get(f"x:{rate.column}")):
                home[rate.column] = cell
                with problems.at(f"x:{rate.column}"):
                    read_values([rate.unused], {rate.column: cell})
    return options


def _count(name: str, text: str) -> int:
    return int(number(name, text))


def _assumed(appraisal: Appraisal) -> dict[str, str]:
    """What the library took for each column that was left empty, spelled as a box takes it."""
    a, model = appraisal, appraisal.model
    names = [name for attribute in a.assumed for name in attribute]
    names += [a.lines.date] if a.lines.date and not a.dated else []
    return {n: spelled(model.features[n].column, plain(model, n, a.home[n])) for n in names}


def value_page(request: Request, view: View, problems: Problems, **more: Any) -> Response:
    fit = view.fit
    context: dict[str, Any] = {"inputs": [], "appraisal": None, "assumed": {}, "priced": []}
    with problems.at("home"):
        context["inputs"] = fit.kept(_fields)
        if appraisal := _appraised(fit, view.entered("value"), problems):
            context |= {"appraisal": appraisal, "assumed": _assumed(appraisal)}
    context |= {"parcels": optional_columns(fit.model), "wording": wording}
    return page(request, view, "value", problems, **context | more)


@router.api_route("", methods=SHOWN_OR_SENT)
def show(request: Request, view: Viewed) -> Response:
    return value_page(request, view, Problems())


@router.post("/clear")
def clear(view: Viewed) -> Response:
    """The appraiser's rates and the way to read a file serve the next home too."""
    of_home = tuple(f"value.{name}" for name in ("x:", "label", "choose", "reject"))
    typed = {name: text for name, text in view.typed.items() if not name.startswith(of_home)}
    return go(replace(view, typed=typed).url("/value"))


@router.post("/page")
def printable(request: Request, view: Viewed, as_workbook: bool = False) -> Response:
    fit = view.fit
    if not (appraisal := _appraised(fit, view.entered("value"), Problems())):
        return value_page(request, view, Problems())
    if as_workbook:
        return table_file(request, fit.file_name("-grid.xlsx"), appraisal.save)
    source = _("{model}, from {file}.").format(
        model=fit.title, file=fit.upload.name if fit.upload else view.work.name
    )
    name = fit.file_name("-valuation.html")
    return download(valuation_page(appraisal, source), name, "text/html")
