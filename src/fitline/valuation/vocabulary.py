"""Every word by which valuation tells what a column says of a home.

`says` matches the patterns to a name that it splits into words in lower case. Those that decide
whether rows are homes match whole words, or a compound's last part, as in "saleprice". The others
apply only to homes, whose files run words together, so they may match part of one.
"""

from enum import StrEnum
from functools import lru_cache
from typing import Literal

from fitline.design.design import Design
from fitline.io.batch import Column
from fitline.vocabulary import is_price
from fitline.vocabulary import says as says

Family = Literal["garage", "lot", "floor_area", "age", "baths", "units"]

_SALE_PRICE = (
    r"(prices?|preis|prijs|hinta)\d*\b|\b(prix|pre(ci?o|ço|zzo)|cena|цена|consideration|valeur)\b"
    r"|\b(sale|deed) ?(amount|amt)\b|\b(prc\d?|sold for|köpesumma|kjøpesum|købesum|koopsom)\b"
    r"|(house|home|market|property|sale|assessed|appraised) ?value\b"
    r"|[价價価]|成交金额|가격|거래금액"
)
_ANY_SUM = r"^(amount|amt|value|valor|importe|montant|wert|стоимость)$"
_NOT_A_LEVEL = (
    r"(change|growth|diff(erence)?|index|discount|\bcut|drop|return|ratio)s?\b|评价|涨|跌"
)
_VALUE = r"\b(value|valuation|medv)\b"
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
_AGE = (
    r"\bage\b|built|\bblt|build ?y|construction ?(y|time|date)|remod|renovat|lease (commenc|start)"
    r"|房龄|楼龄|建成|年代"
)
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
# Such as the living area of the 15 nearest homes, or the price of a square metre.
_NOT_ITS_OWN = r"[a-z] ?\d\d$|neighbo|nearby|avg|average|mean|median|dist|price|价|周边"
_FAMILIES: dict[Family, str] = {  # the first that matches counts
    "garage": r"garage.*(area|cars|size|spaces|sf|sq)",
    "lot": rf"(?=.*({_LAND}))(?=.*({_AREA}))",
    "floor_area": rf"^(?!.*({_OUTSIDE})).*({_AREA})",
    "age": rf"^(?!.*({_OUTSIDE})).*({_AGE})",
    "baths": _BATHS,
    "units": r"\bunits\b",
}
_NUMBER = r"(id|identifier|no|nr|nbr|num|number|numero|ref|key|#)"


class Word(StrEnum):
    """The names that hint at a column's role. Its values must agree."""

    SALE_DATE = r"^(?!.*(prior|prev|last|上次)).*(sale|sold|clos|transfer|mutation|trade|成交|签约)"
    CALENDAR = r"year|\byr|month|\bmo\b|quarter|qtr|season|period|[年月季]"
    PARCEL = (
        rf"\b(parcel(id)?|parid|pin|apn|bbl|uprn|tax ?key|folio)( ?{_NUMBER})?$"
        rf"|property ?{_NUMBER}$|^((full|property|situs|street) )?add?ress?e?$|地址$"
    )
    DEED = (
        r"^(?=.*(deed|mutation|transaction|doc|instrument|conveyance|excise|sale))"
        rf".*{_NUMBER}\b|^(deed|mutation|transaction|document|instrument)$|(合同|契约|交易)编?号"
    )
    HOUSE_NUMBER = (
        rf"^((house|street|st|civic|door|add?ress?e?|situs) ?{_NUMBER}|(no|numero) (de )?voie|paon"
        r"|hausnummer|huisnummer|numero)$|门牌"
    )
    UNIT = rf"^((unit|apt|apartment|flat|suite) ?{_NUMBER}?|saon|(adresse )?suffixe)$|房号|室号"
    STREET = (
        r"^((situs|add?ress?e?) )?(street|road|(nom )?voie|rue|stra(ss|ß)e|straat|calle)( ?name)?$"
        r"|路名|^(道路|小区(名称?)?)$"
    )
    POSTCODE = r"^post ?code$"  # a British one is as fine as a street
    TOWN = r"^(nom )?(city|town|town/city|commune|municipality|boro(ugh)?)$"
    BLOCK = rf"^(tax )?(block|blk) ?{_NUMBER}?$|^(building|bldg) ?{_NUMBER}$|楼栋|楼号"
    LOT = rf"^(tax )?lot ?{_NUMBER}?$"
    TERMS = (
        r"^(?!.*(\bat\b|propert|build|class|house|home|unit|land))"
        r"(?=.*(sale|deed|transaction|transfer|mutation|ppd))"
        r".*(type|cond|terms|valid|qualif|nature|categor)"
        r"|^(terms|validity|qualified)$|arm.?s ?length|foreclos|distress|short ?sale|\breo\b"
        r"|(交易|成交)(类型|方式|情况)|法拍"
    )
    ASSESSED = (
        rf"^(?!.*({_AREA}|year|\byr|class|code|nbhd|neighbo))"
        r".*(assess(ed|ment)|apprais|taxable|\b(av|avalue|assd|woz)\b|ca[dt]astral|rateable|评估"
        r"|(tax|land|improvements?|impr?|building|bldg|just) ?val)"
    )
    # What a buyer wants more of: size, lot, rooms, quality, parking or a view.
    DESIRABLE = (
        rf"{_AREA}|{_ROOMS}|\bsq|\blot\b|\bland\b|frontage|grade|qual|\bcond|garage|parking|\bcars?\b"
        r"|fireplace|\bview|water ?front|[卫衛室厅]|车位|等级"
    )
    GRADE = r"grade|\bqual|\bcond|\bq[cu]\b|\bcdu\b|\bstate\b|装修|等级|状况|品质"
    # These two are levels of the terms of sale.
    ARMS_LENGTH = (
        r"^(arm.?s ?length|normal|valid|qualified|market|resale|existing|vente|正常)( sale)?$"
    )
    FORCED = r"foreclos|short ?sale|bank.owned|\breo\b|arm.?s ?length|repossess|法拍"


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
    if not (priced or says(design.target.name, _ANY_SUM)):
        return False
    names = [f"{c.name} {c.unit or ''}" for c in (design.target, *design.columns)]
    signs = {sign for sign, hint in _SIGNS.items() if any(says(name, hint) for name in names)}
    return len(signs) > 1 if priced else signs >= {"area", "rooms"}


@lru_cache(64)  # every fit asks
def names_a_price(name: str) -> bool:
    return says(name, _SALE_PRICE) and not says(name, _NOT_A_LEVEL)


def names_a_value(column: Column) -> bool:
    """Whether the column's name or unit is that of a price, a rent or a value."""
    return is_price(column) or says(column.name, _VALUE)


def family_of(name: str, unit: str | None) -> Family | None:
    """The one thing that this number measures, as total and basement area both measure a floor."""
    if says(name, _NOT_ITS_OWN):
        return None
    described = f"{name} {unit or ''}"
    return next((family for family, hint in _FAMILIES.items() if says(described, hint)), None)
