"""Every word by which valuation tells what a column says of a home.

The patterns match `name_words`, which splits a name into words in lower case. Those that decide
whether rows are homes match whole words, or a compound's last part, as in "saleprice". The others
apply only to homes, whose files run words together, so they may match part of one.
"""

import re
from functools import lru_cache
from typing import Literal

from fitline.design.design import Design
from fitline.io.batch import Column
from fitline.io.names import name_words
from fitline.vocabulary import is_price

Family = Literal["garage", "lot", "floor_area", "age", "baths", "units"]

_SALE_PRICE = re.compile(
    r"(prices?|preis|prijs|hinta)\d*\b|\b(prix|pre(ci?o|ço|zzo)|cena|цена|consideration|valeur)\b"
    r"|\b(sale|deed) ?(amount|amt)\b|\b(prc\d?|sold for|köpesumma|kjøpesum|købesum|koopsom)\b"
    r"|(house|home|market|property|sale|assessed|appraised) ?value\b"
    r"|[价價価]|成交金额|가격|거래금액"
)
_ANY_SUM = re.compile(r"amount|amt|value|valor|importe|montant|wert|стоимость")  # as a whole name
_NOT_A_LEVEL = re.compile(
    r"(change|growth|diff(erence)?|index|discount|\bcut|drop|return|ratio)s?\b|评价|涨|跌"
)
_VALUE = re.compile(r"\b(value|valuation|medv)\b")
_AREA = (
    r"area|sq ?r? ?(f|m)|square|\bsf\d?\b|sf$|size|\b(gla|tla|sfla)\b|surface|superficie|fläche|m2"
    r"|acre|面积|面積|平米|平方|면적|площадь"
)
_LAND = (
    r"\b(lot|land|site|plot|parcel|terrain|terreno|acre\w*)(\b|\d|size|area|sq|sf)"
    r"|grundstück|土地|占地"
)
_BATHS = r"bath|\bbths?\b|\bbaños?\b"
_ROOMS = (
    rf"{_BATHS}|rooms?\d?\b|\bbed(s|rms?)?\b|\b(rms|bdrms?)\b"
    r"|pi[eè]ces|chambres|zimmer|habitaci|dormitorio|quartos|комнат"
)
_AGE = r"\bage\b|built|\bblt|build ?y|construction ?(y|time|date)|remod|renovat|房龄|楼龄|建成|年代"
_OUTSIDE = r"garage|pool|porch|deck|vnr|balcon|terra[cs]|garden|yard|park|车|花园|阳台"
# Each is one sign that rows are homes, in whole words: a warehouse is no house.
_SIGNS = {
    "area": r"\b((living|floor)?(area|sqr? ?(ft|feet|m)|sf|m2)|square|gla|tla|sfla"
    r"|surface|superficie|\w*fläche|площадь)\b|面积|面積|平米|平方|면적",
    "rooms": r"\b((bed)?rooms?|beds|bedrms?|rms|bdrms?|pi[eè]ces|chambres|zimmer|habitaciones"
    r"|dormitorios|quartos|комнат\w*)\b|户型|室",
    "land": r"\b((lot|land)(area|size|sf)?|acres?)\b",
    "baths": r"\b(bath(room)?s?|bths?|baños?)\b",
    "building": r"\b(house|home|dwelling|property|apartment|flat|building|(yr|year)?built|parcel"
    r"|garage|floors?|storeys?|assessed)\b|小区|楼|房",
    # Other goods have these too, so together they count once.
    "setting": r"\b(neighbou?rhood|district|postcode|zip(code)?|lat(itude)?|age|sale ?price)\b"
    r"|^size$",
}
_DESIRABLE = re.compile(
    rf"{_AREA}|{_ROOMS}|\bsq|\blot\b|\bland\b|frontage|grade|qual|\bcond|garage|parking|\bcars?\b"
    r"|fireplace|\bview|water ?front|[卫衛室厅]|车位|等级"
)
_GRADE = re.compile(r"grade|\bqual|\bcond|\bq[cu]\b|\bcdu\b|\bstate\b|装修|等级|状况|品质")
_PARCEL = re.compile(r"\b(parcel|pin|apn|bbl)\b")
# Such as the living area of the 15 nearest homes, or the price of a square metre.
_NOT_ITS_OWN = re.compile(r"[a-z] ?\d\d$|neighbo|nearby|avg|average|mean|median|dist|price|价|周边")
_FAMILIES: dict[Family, re.Pattern[str]] = {  # the first that matches counts
    "garage": re.compile(r"garage.*(area|cars|size|spaces|sf|sq)"),
    "lot": re.compile(rf"(?=.*({_LAND}))(?=.*({_AREA}))"),
    "floor_area": re.compile(rf"^(?!.*({_OUTSIDE})).*({_AREA})"),
    "age": re.compile(rf"^(?!.*({_OUTSIDE})).*({_AGE})"),
    "baths": re.compile(_BATHS),
    "units": re.compile(r"\bunits\b"),
}


# Grades from worst to best, as assessors and listings write them.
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


def names_homes(design: Design) -> bool:
    """Whether the target is named as a price, and the names give several signs of a home.

    A name that any sum of money could have needs both a floor area and rooms beside it.
    """
    priced = names_a_price(design.target.name)
    if not (priced or _ANY_SUM.fullmatch(name_words(design.target.name))):
        return False
    names = [name_words(f"{c.name} {c.unit or ''}") for c in (design.target, *design.columns)]
    signs = {sign for sign, hint in _SIGNS.items() if any(re.search(hint, name) for name in names)}
    return len(signs) > 1 if priced else signs >= {"area", "rooms"}


@lru_cache(64)  # every fit asks
def names_a_price(name: str) -> bool:
    words = name_words(name)
    return bool(_SALE_PRICE.search(words)) and not _NOT_A_LEVEL.search(words)


def names_a_value(column: Column) -> bool:
    """Whether the column's name or unit is that of a price, a rent or a value."""
    return is_price(column) or bool(_VALUE.search(name_words(column.name)))


def is_desirable(name: str) -> bool:
    """Whether a buyer wants more of it: size, lot, rooms, quality, parking or a view."""
    return bool(_DESIRABLE.search(name_words(name)))


def is_grade_name(name: str) -> bool:
    return bool(_GRADE.search(name_words(name)))


def is_parcel_name(name: str) -> bool:
    return bool(_PARCEL.search(name_words(name)))


def family_of(name: str, unit: str | None) -> Family | None:
    """The one thing that this number measures, as total and basement area both measure a floor."""
    if _NOT_ITS_OWN.search(words := name_words(name)):
        return None
    described = f"{words} {name_words(unit or '')}".strip()
    return next((family for family, hint in _FAMILIES.items() if hint.search(described)), None)
