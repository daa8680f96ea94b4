"""Telling by its name what a column says of a home. Patterns match `name_words`."""

import re
from typing import Literal

from fitline.io.names import name_words

Family = Literal["garage", "lot", "floor_area", "age", "baths", "units"]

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


def signs_of_homes(names: list[str]) -> set[str]:
    """The kinds of thing about a home, such as its area or rooms, that these names speak of."""
    words = [name_words(name) for name in names]
    return {sign for sign, hint in _SIGNS.items() if any(re.search(hint, name) for name in words)}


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
