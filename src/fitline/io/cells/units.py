"""The signs and words around a number, and how one unit converts to another."""

import re
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from fitline.io.batch import Column
from fitline.io.names import name_words


class Measure(NamedTuple):
    size: float
    of: str  # a currency, a common unit or the unit's own word; empty for a bare 万 or %

    @property
    def is_money(self) -> bool:
        return self.of.partition("/")[0] in CURRENCIES


def _read_table() -> tuple[dict[str, str], dict[str, float], dict[str, Measure]]:
    """Return the currencies, the scales and the units in units.txt, each by its spellings."""
    currencies: dict[str, str] = {}
    scales: dict[str, float] = {}
    units: dict[str, Measure] = {}
    for line in Path(__file__).with_name("units.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            of, size, *spellings = line.split()
            above, _slash, below = size.partition("/")
            if size == "money":
                currencies |= dict.fromkeys(spellings, of)
            elif of == "1":
                scales |= dict.fromkeys(spellings, float(size))
            else:
                units |= dict.fromkeys(spellings, Measure(float(above) / float(below or 1), of))
    return currencies, scales, units


CURRENCIES, SCALES, UNITS = _read_table()
MEASURED = frozenset(unit.of for unit in UNITS.values())
COUNTED = frozenset("室厅厨卫房层楼年月天人次套个间户岁h") | {"bed", "bath", "room", "year", "day"}
# A number before one of these names a thing (line 2, phase 3, the 5th) and measures nothing.
NAMING = re.compile(r"[号號期区组班线路弄栋幢座级类型]|(st|nd|rd|th|er|e|ème|[a-df-jn-z])$", re.I)


def _any_of(words: "dict[str, str] | dict[str, float]") -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


# Words beside a number that leave it as it is: "roughly", and who pays a Dutch sale's costs.
ROUGHLY = re.compile(r"^(?:(?:ca|approx|aprox|env)\b\.?|大?[约約]|[~≈])", re.I)
TERMS = re.compile(r"\b(?:k\.k|v\.o\.n|vb|vhb|fai|obo)\b\.?$|左右$", re.I)
CURRENCY = re.compile(rf"^({_any_of(CURRENCIES)})|({_any_of(CURRENCIES)})$")
PER = re.compile(r"(?<![a-z])(?:per|pro|par|por|each|every) |每")
SCALE = re.compile(rf"({_any_of(SCALES)})(?![a-zà-ỹ])")
SQUARE = re.compile(r"sq(?:uare)?(.+)|(.+)²")
# The words after a price and a comma, a dash or a bracket: its terms.
REMARK = re.compile(r"(?:[,;] ?| ?\(| - )([^\W0-9_][^0-9]*?)\)?$")
# With no such mark, terms are a phrase. One word may be a unit, and so may "a month" or "al mes".
PHRASE = re.compile(r"\w\S{3,}(?: \S+)+|\w\S*(?: \S+){2,}")


@lru_cache(maxsize=4096)
def measure(unit: str) -> Measure:
    """Work out what a unit measures, and its size: `万元/平米` is 10,000 of `¥/m²`."""
    top, slash, bottom = re.sub(r"[\s.]", "", PER.sub("/", unit.casefold())).partition("/")
    if slash:
        above, below = measure(top), measure(bottom)
        return Measure(above.size / below.size, f"{above.of}/{below.of}")
    if unit != "M" and (known := _unit(top)):
        return known
    for sign in CURRENCY.finditer(top):
        rest = top.replace(sign[0], "", 1)
        if size := {"": 1.0, "m": 1e6, "b": 1e9, **SCALES}.get(rest):
            return Measure(size, CURRENCIES[sign[0]])
    if scale := SCALE.match(top):
        rest_size, of = measure(top[scale.end() :])
        return Measure(SCALES[scale[0]] * rest_size, of)
    return Measure(1e6, "") if unit == "M" else Measure(1.0, top.removesuffix("s") or top)


def _unit(spelling: str) -> Measure | None:
    """Return a unit of the table, its plural, or the square of a length."""
    if spelling in UNITS:
        return UNITS[spelling]
    if square := SQUARE.fullmatch(spelling):
        side = _unit(square[1] or square[2])
        return Measure(side.size**2, "m²") if side and side.of == "m" else None
    return UNITS.get(spelling[:-1]) if spelling.endswith("s") and spelling != "ms" else None


def _is_currency(sign: str) -> bool:
    return sign.casefold().rstrip(".") in CURRENCIES


def is_known(unit: str) -> bool:
    found = measure(unit)
    top = found.of.partition("/")[0]
    return bool(unit) and (found.is_money or not top or top in MEASURED | COUNTED)


def could_be_unit(unit: str) -> bool:
    wordlike = re.fullmatch(r"[^\W\d_][\w/. ]{0,11}|°[CF]?", unit)
    return is_known(unit) or bool(wordlike and not NAMING.match(unit))


class Affixes(NamedTuple):
    """What a cell says apart from its digits."""

    sign: int
    prefix: str
    unit: str


def read_affixes(before: str, after: str) -> Affixes:
    """Return the sign, label and unit in the text before and after a cell's digits."""
    before = ROUGHLY.sub("", before.strip()).strip()
    after = TERMS.sub("", split_terms(before, after.strip())[0]).strip()
    after, sign = after.removesuffix(",-"), 1
    if "(" in before and after.endswith(")"):  # as accountants write a loss
        before, after, sign = before.replace("(", "", 1), after[:-1], -1
    elif after == "-":
        after, sign = "", -1
    elif "-" in (before[:1], before[-1:]):
        before, sign = before.replace("-", "", 1), -1
    before, after = before.strip("+ "), after.strip()
    if _is_currency(before):
        return Affixes(sign, "", before + ("" if after in ("元", before) else after))
    return Affixes(sign, before, after)


def split_terms(before: str, after: str) -> tuple[str, str | None]:
    """Split what follows a price's digits into its unit and its terms, such as "or best offer"."""
    if remark := REMARK.search(after):
        unit, terms = after[: remark.start()].strip(), remark[1]
    else:
        words = after.split()
        count = len(list(takewhile(is_known, words)))
        unit, terms = " ".join(words[:count]), " ".join(words[count:])
        if not PHRASE.fullmatch(terms) or any(map(is_known, words[count:])):
            return after, None
    is_price = _is_currency(before) or measure(unit).is_money or unit.casefold() in SCALES
    is_rate = PER.search(terms.casefold()) or "/" in terms
    return (unit, terms) if is_price and not is_rate and not is_known(terms) else (after, None)


def unit_in_name(name: str) -> str | None:
    """Return the unit in a heading such as `价格（万元）` or `总价/万`."""
    found = re.search(r"[(\[/]([^()\[\]]+)[)\]]?$", normalize("NFKC", name))
    return found[1].strip() if found and is_known(found[1].strip()) else None


def _area_in_name(name: str) -> float | None:
    """Return the size of the unit in a heading such as `sqft_living` or `面积（平方米）`."""
    words = re.sub(r"([mм])2", r"\1²", re.sub(r"\bsq(uare)? ", "sq", name_words(name)))
    found = filter(None, map(_unit, re.findall(r"\w+", words)))
    return next((size for size, of in found if of == "m²"), None)


def factor(cell: Affixes, column: Column) -> float | None:
    """Return what converts a cell's number to the column's unit, or None if nothing can."""
    if cell.prefix not in ("", column.prefix):
        return None
    if not cell.unit or cell.unit == column.unit:
        return cell.sign
    given = measure(cell.unit)
    if column.unit is None:
        if column.scale is not None and (given.is_money or not given.of):
            return cell.sign * given.size / column.scale
        if given.of == "m²" and (size := _area_in_name(column.name)):
            return cell.sign * given.size / size
        # With no unit on record, 350万 may mean 350 or 3,500,000, and 900 sqft 900 or 83.6.
        is_letter = len(cell.unit.encode()) == 1  # as the B of 174B, which any name may hold
        named = not is_letter and cell.unit.casefold() in column.name.casefold()
        return cell.sign if named or (given.size == 1 and is_known(cell.unit)) else None
    wanted = measure(column.unit)
    if given.of and wanted.of:
        alike = given.of == wanted.of
    else:  # 万 beside 万元
        alike = given.of + wanted.of in ("", *CURRENCIES) and "%" not in cell.unit + column.unit
    return cell.sign * given.size / wanted.size if alike else None
