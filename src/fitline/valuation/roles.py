"""What the columns of a file of sales mean. `find_roles` settles that once, and a model saves it.

`HomeRoles` adds what only a fitted model shows: which numbers are codes, and so which are places.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.auto.dates import latest_date
from fitline.data.dataset import Dataset, TableDataset
from fitline.design.design import Design
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column
from fitline.io.names import find_name
from fitline.io.schema.declared import is_chosen, is_key
from fitline.messages import _
from fitline.model.effects import coordinates, is_ordered, quantiles
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.spelling import Option
from fitline.valuation.addresses import find_address
from fitline.valuation.dated import following
from fitline.valuation.keys import agree, keys_of, settles
from fitline.valuation.options import SaleOptions, refuse
from fitline.valuation.records import SaleRoles, are_homes, names_of, roles_of
from fitline.valuation.terms_of_sale import declared_level, found_terms
from fitline.valuation.vocabulary import Family, Word, family_of, names_a_value, says
from fitline.vocabulary import is_code_name, is_place_code_name, is_place_name

if TYPE_CHECKING:
    from fitline.io.table import Table

CHECKED_SALES = 2000  # enough to see which columns go together
FEWEST_PLACES = 3  # a `street` with two levels is paved or not
FEWEST_ESTATES = 20  # a category with fewer levels may follow the district, and yet be no place
FEWEST_PAIRS = 20  # of rows with one key, for values alone to show what the key names
ONE_PRICE = 0.9  # the share of such pairs that agree in price, if the key is a deed's
ONE_SIZE = 0.6  # and in size, if it is a property's: some homes are extended between their sales
VARIED = 0.3  # a property's number has more values than this for each row, though some sell twice
LEAST_ASSESSED = 0.01  # of a usual price; a smaller "assessment" is a fee
AREA_FACTOR = 10  # an "area" this much smaller than the floor's is something else


def find_roles(
    design: Design, options: SaleOptions, guess: bool, table: "Table"
) -> tuple[SaleRoles, dict[str, str]]:
    """Return the roles, and the reason for each column that they take out of the features.

    What the `options` declare stands. With `guess`, any other role goes to a column whose name
    hints at it and whose values agree.
    """
    sample, target, features = table.sample, design.target.name, names_of(design.columns)
    prices = sample.numbers.get(target, np.full(sample.size, np.nan))
    others = [column for column in table.columns.values() if column.name != target]
    compound = {column.origin for column in others if column.piece}
    hinted = [column for column in others if guess and column.origin not in compound]

    def columns(declared: Sequence[str] | bool | None, found: Sequence[str]) -> tuple[Column, ...]:
        names = declared if isinstance(declared, Sequence) else () if declared is False else found
        # A model saves these, and must not list the properties.
        return tuple(replace(table.column(name), levels=()) for name in names)

    dates = [c for c in design.columns if c.kind == "date"]
    of_sale = [c for c in dates if guess and says(c.name, Word.SALE_DATE)]
    date = latest_date(of_sale, sample.numbers) or latest_date(dates, sample.numbers)
    date = _among("sale_date", options.sale_date, dates) if options.sale_date else date
    dated = following(sample, features, date, target) if guess and date else []

    numbers = [c for c in design.columns if c.kind == "number"]
    areas = [c.name for c in numbers if family_of(c.name, c.unit) == "floor_area"]
    size = max(areas, key=partial(_usual, sample), default=None)
    size = _among("size", options.size, numbers) if options.size else size
    sizes = sample.numbers[size] if size else np.zeros(sample.size)
    sizes = np.where(sizes > 0, sizes, np.nan) if size else sizes  # a cellar is no other home

    deeds = [c.name for c in hinted if _is_deed(c, sample, prices, sizes)]
    deed = columns(options.deed, [] if options.screen is False else deeds[:1])
    address = find_address(sample, names_of(hinted))
    is_home = address.numbers or not address.building
    is_home = is_home and agree(keys_of(sample, address.parts), sizes, ONE_SIZE)
    number = _parcel([c for c in hinted if c.name not in names_of(deed)], sample, prices, sizes)
    parcel = columns(options.parcel, number or (address.parts if is_home else ()))
    keys = [*names_of(deed), *address.numbers]
    keys += _unpriced(names_of(parcel)) if options.parcel or number else []

    assessed = _assessed(hinted if options.assessed is not False else [], sample, target)
    if isinstance(options.assessed, str):
        amounts = [column for column in others if column.kind == "number"]
        assessed.insert(0, _among("assessed", options.assessed, amounts))

    terms = found_terms(sample, features, prices) if guess and options.arms_length is None else {}
    declared = options.arms_length if isinstance(options.arms_length, dict) else {}
    for given, level in declared.items():
        name = _among("arms_length", given, design.columns)
        terms[name] = declared_level(sample, table.column(name), level)

    roles = SaleRoles(
        date=date,
        place=tuple(_among("place", name, design.columns) for name in options.place or ()),
        size=size,
        parcel=parcel,
        address=columns(None, address.parts),
        building=address.building,
        deed=deed,
        arms_length=terms,
        assessed=table.column(assessed[0]) if assessed else None,
    )
    reasons = {"dated": dated, "assessed": assessed, "identifier": keys}
    return roles, {name: reason for reason, names in reasons.items() for name in names}


def with_roles(
    rows: Dataset, settings: Settings, options: SaleOptions, guess: bool
) -> tuple[SaleRoles, Dataset]:
    """Return the roles, and the rows without the columns that are no attributes of a home."""
    if not isinstance(rows, TableDataset):
        declared = {name: vars(options)[name] or None for name in SaleRoles().to_dict()}
        refuse(_("{option} needs a table. Drop it."), **declared)
        return SaleRoles(), rows
    design, schema = rows.design, rows.schema
    roles, reasons = rows.table.decide(partial(find_roles, design, options, guess))
    if options.parcel and not roles.date:
        text = _("{parcel} needs a table with the date of each sale among its features.")
        raise FitlineError(text, parcel=Option("parcel"))
    out = [name for name in reasons if is_key(name, settings) or is_chosen(name, settings)]
    out = [n for n in out if n in names_of(design.columns) and n not in (roles.date, roles.size)]
    if kept := tuple(column for column in design.columns if column.name not in out):
        terms = tuple(term for term in design.terms if set(term.columns).isdisjoint(out))
        design = replace(design, columns=kept, terms=terms)
        for name in out:
            role = "identifier" if reasons[name] == "identifier" else "left_out"
            schema = schema.with_roles({name: role}, reasons[name])
    if not set(roles.building) <= set(names_of(design.columns)):
        roles = replace(roles, building=())
    return roles, replace(rows, design=design, schema=schema)


def as_fitted(roles: SaleRoles, model: Model, rows: Dataset) -> SaleRoles:
    """Return the roles with the columns of the place, and without any that the fit left out."""
    found = HomeRoles(model, rows.table.sample if isinstance(rows, TableDataset) else None)
    place = (name for name in (*found.coordinates, *roles.place) if name in model.features)
    return replace(
        roles,
        date=roles.date if roles.date in model.features else found.date,
        place=tuple(dict.fromkeys(place)) if roles.place else found.location,
        size=roles.size if roles.size in found.quantities else found.size,
        arms_length={n: level for n, level in roles.arms_length.items() if n in model.features},
    )


def _among(option: str, name: str, columns: Sequence[Column]) -> str:
    """Return the column's own name, or refuse one that cannot have this role."""
    if not (found := find_name(name, names_of(columns))):
        text = _("{option} cannot be {value!r}. Choose from: {names}.")
        names = listing(names_of(columns)) or "—"
        raise FitlineError(text, option=Option(option), value=name, names=names)
    return found


def _assessed(columns: list[Column], sample: Batch, target: str) -> list[str]:
    """Find the old assessed values, the largest first: a total, and then its land and building."""
    least = LEAST_ASSESSED * _usual(sample, target)
    named = (c.name for c in columns if c.kind == "number" and says(c.name, Word.ASSESSED))
    amounts = [name for name in named if _usual(sample, name) > least]
    return sorted(amounts, key=partial(_usual, sample), reverse=True)


def _unpriced(parcel: list[str]) -> list[str]:
    """Return those of a property's columns that are no places. The last is taken as the finest."""
    own = [name for name in parcel if not (is_place_name(name) or says(name, Word.STREET))]
    return own if 0 < len(own) < len(parcel) else parcel[-1:]


def _usual(sample: Batch, name: str) -> float:
    """Return the median of a column's values above zero, or 0 if it has none."""
    values = sample.numbers.get(name, np.empty(0))
    return float(np.median(values[values > 0])) if np.any(values > 0) else 0.0


def _is_deed(column: Column, sample: Batch, prices: Floats, sizes: Floats) -> bool:
    """Whether rows that agree in this column have one price, and are more than copies of a row."""
    named = says(column.name, Word.DEED) and column.kind != "date"
    if not (named or column.tag == "identifier"):
        return False
    keys = keys_of(sample, [column.name])
    if named:
        return agree(keys, prices, ONE_PRICE)
    is_copies = agree(keys, np.nan_to_num(sizes), ONE_PRICE)
    return agree(keys, prices, ONE_PRICE, FEWEST_PAIRS) and not is_copies


def _parcel(columns: list[Column], sample: Batch, prices: Floats, sizes: Floats) -> list[str]:
    """Find a column that names a property: by its name, or as one size sells at several prices."""
    for column in sorted(columns, key=lambda column: not says(column.name, Word.PARCEL)):
        name = column.name
        named = says(name, Word.PARCEL)
        is_label = column.kind == "text" or column.tag == "identifier"
        # A feature is lost by this, so its sizes must speak for it.
        may_be = (column.kind == "category" or is_code_name(name)) and not is_place_name(name)
        if not (named or is_label or (may_be and sizes.any())):
            continue
        keys = keys_of(sample, [name])
        resold = agree(keys, sizes, ONE_SIZE, FEWEST_PAIRS) and not agree(keys, prices, ONE_SIZE)
        if len(np.unique(keys)) > VARIED * sample.size and (named or resold):
            return [name]
    return []


class HomeRoles:
    """The roles that a model saved. Where it saved none, the names and some `sales` tell."""

    def __init__(self, model: Model, sales: Batch | None) -> None:
        saved = roles_of(model)
        self.model, self.date, self.is_property = model, saved.date, are_homes(model)
        self.location = self.coordinates = pair = coordinates(model)
        if saved.place:
            self.location = saved.place
        elif self.is_property:
            self.location += tuple(n for n in model.features if n not in pair and self._is_place(n))
            self.location += tuple(self._places_by_values(sales)) if sales is not None else ()
        self.quantities = [n for n in model.features if n != self.date and self.is_quantity(n)]
        self.families = self._by_name() if self.is_property else {}
        self.size = saved.size or next(iter(self.families.get("floor_area", ())), None)

    def is_quantity(self, name: str) -> bool:
        """Whether a rate per unit of this column means anything."""
        if name in self.location or is_code(self.model, name):
            return False
        return not (self.is_property and not self.model.auto and is_code_name(name))

    @property
    def priced_codes(self) -> list[str]:
        """Codes of places that the model takes for quantities."""
        places = (name for name in self.location if is_place_code_name(name, self.model.features))
        return [name for name in places if not is_code(self.model, name)]

    def _is_place(self, name: str) -> bool:
        model = self.model
        if model.auto and name == model.auto.district:
            return True
        if is_place_code_name(name, model.features) and model.features[name].low is not None:
            return True
        levels = len(model.column_stats.counts.get(name, ()))
        named = is_place_name(name) or says(name, Word.STREET)
        return is_code(model, name) and levels >= FEWEST_PLACES and named

    def _places_by_values(self, sales: Batch) -> Iterator[str]:
        """Columns of any name that tell the place, as an estate does, or that the place tells."""
        places = [keys_of(sales, [name]) for name in self.location if name not in self.coordinates]
        for name in self.model.features:
            of_the_home = name in sales.numbers and (
                says(name, Word.DESIRABLE) or family_of(name, None)
            )
            if of_the_home or name in (*self.location, self.date):
                continue
            own = keys_of(sales, [name])
            estates = len(self.model.column_stats.counts.get(name, ())) >= FEWEST_ESTATES
            if any(settles(place, own) or (estates and settles(own, place)) for place in places):
                yield name

    def _by_name(self) -> dict[Family, list[str]]:
        """Each family's columns. The largest of the floor areas comes first."""
        families: dict[Family, list[str]] = {}
        for name in self.quantities:
            if family := family_of(name, self.model.features[name].column.unit):
                families.setdefault(family, []).append(name)
        if areas := families.get("floor_area"):
            spans = {name: quantiles(self.model, name) for name in areas}
            areas.sort(key=lambda name: -np.median(spans[name]))
            least = np.median(spans[areas[0]]) / AREA_FACTOR
            families["floor_area"] = [name for name in areas if spans[name][-1] >= least]
        return families


def is_identifier(model: Model, name: str) -> bool:
    """Whether this feature's values name single spots, as a street's or a postcode's do."""
    roles, levels = roles_of(model), len(model.column_stats.counts.get(name, ()))
    is_fine = levels >= FEWEST_ESTATES or name in model.traits.codes
    return name in names_of(roles.address) or (is_fine and name in roles.place)


def values_property(model: Model) -> bool:
    """Whether the target is a price, a rent or a value, and so suits a ratio study."""
    return names_a_value(model.design.target) and model.column_stats.extents[model.target].mean > 0


def is_code(model: Model, name: str) -> bool:
    """Whether the model takes this column's values for names, and not for amounts."""
    return not is_ordered(model, (name,)) or name in model.traits.codes
