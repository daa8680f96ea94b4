"""The signs and words around a number, and how one unit converts to another."""

import re
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from fitline.io.batch import Column
from fitline.io.names import name_words

CURRENCIES = {
    **dict.fromkeys(["元", "¥", "rmb", "cny", "人民币", "块", "yuan"], "¥"),
    **dict.fromkeys(["$", "us$", "usd", "美元", "dollars"], "$"),
    **dict.fromkeys(["€", "eur", "euro", "euros", "欧元"], "€"),
    **dict.fromkeys(["£", "gbp", "英镑"], "£"),
    **dict.fromkeys(["₹", "rs", "rs.", "inr"], "₹"),
    **dict.fromkeys(["円", "jpy", "日元"], "円"),
    **dict.fromkeys(["hk$", "hkd", "港元", "港币"], "hk$"),
    **dict.fromkeys(["₽", "руб", "руб.", "rub"], "₽"),
    **dict.fromkeys(["zł", "pln"], "zł"),
    **{sign: sign for sign in ["r$", "nt$", "a$", "c$", "s$", "chf", "kr", "kr.", "kč", "₩", "₺"]},
    **{sign: sign for sign in ["₫", "₪", "฿", "₱", "aed", "aud", "cad", "sek", "nok", "dkk", "rp"]},
}
SCALES = {
    word: size
    for size, words in {
        0.01: "%",
        1e3: "千 k",
        1e4: "万 萬 w",
        1e5: "lakh lac",
        1e6: "百万 mn mio mio. million",
        1e7: "千万 cr crore",
        1e8: "亿 億",
        1e9: "bn billion",
    }.items()
    for word in words.split()
}
SQUARE_FOOT = 0.09290304
# Each spelling's size in a common unit.
SIZES = {
    word: size
    for size, words in {
        (1.0, "m²"): "m² 平米 平方米 平方 平 sqm sq.m qm м²",
        (SQUARE_FOOT, "m²"): "ft² sqft sq.ft sq.ft. sf 平方英尺",
        (43560 * SQUARE_FOOT, "m²"): "acre acres",
        (400 / 121, "m²"): "坪",
        (2000 / 3, "m²"): "亩",
        (1e4, "m²"): "ha 公顷",
        (1e-3, "m"): "mm",
        (1e-2, "m"): "cm",
        (1.0, "m"): "m 米",
        (1e3, "m"): "km 公里 千米",
        (1.0, "g"): "g 克",
        (1e3, "g"): "kg 公斤 千克",
    }.items()
    for word in words.split()
}
COUNTED = frozenset("室厅厨卫房层楼年月天人次套个间户岁h") | {"bed", "bath", "room", "year", "day"}
# A number before one of these names a thing (line 2, phase 3, the 5th) and measures nothing.
NAMING = re.compile(r"[号號期区组班线路弄栋幢座级类型]|(st|nd|rd|th|er|e|ème|[a-df-jn-z])$", re.I)


def _any_of(words: "dict[str, str] | dict[str, float]") -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


# Words beside a number that leave it as it is: "roughly", and who pays a Dutch sale's costs.
ROUGHLY = re.compile(r"^(?:(?:ca|approx|aprox|env)\b\.?|大?[约約]|[~≈])", re.I)
TERMS = re.compile(r"\b(?:k\.k|v\.o\.n|vb|vhb|fai|obo)\b\.?$|左右$", re.I)
CURRENCY = re.compile(rf"^({_any_of(CURRENCIES)})|({_any_of(CURRENCIES)})$")
PER = re.compile(r"(?<![a-z])(?:per|pro|par|por) |每")
SCALE = re.compile(rf"({_any_of(SCALES)})(?![a-z])")


class Measure(NamedTuple):
    size: float
    of: str  # a currency, a common unit or the unit's own word; empty for a bare 万 or %

    @property
    def is_money(self) -> bool:
        return self.of.partition("/")[0] in CURRENCIES


@lru_cache(maxsize=4096)
def measure(unit: str) -> Measure:
    """`万元/平米` as 10,000 of `¥/m²`."""
    top, slash, bottom = re.sub(r"\s", "", PER.sub("/", unit.casefold())).partition("/")
    if slash:
        above, below = measure(top), measure(bottom)
        return Measure(above.size / below.size, f"{above.of}/{below.of}")
    if top in SIZES and unit != "M":
        return Measure(*SIZES[top])
    for sign in CURRENCY.finditer(top):
        rest = top.replace(sign[0], "", 1)
        if size := {"": 1.0, "m": 1e6, "b": 1e9, **SCALES}.get(rest):
            return Measure(size, CURRENCIES[sign[0]])
    if scale := SCALE.match(top):
        rest_size, of = measure(top[scale.end() :])
        return Measure(SCALES[scale[0]] * rest_size, of)
    return Measure(1e6, "") if unit == "M" else Measure(1.0, top.removesuffix("s") or top)


def is_known(unit: str) -> bool:
    found = measure(unit)
    top = found.of.partition("/")[0]
    return bool(unit) and (found.is_money or top in ("", "m²", "m", "g") or top in COUNTED)


def could_be_unit(unit: str) -> bool:
    wordlike = re.fullmatch(r"[^\W\d_][\w/. ]{0,11}|°[CF]?", unit)
    return is_known(unit) or bool(wordlike and not NAMING.match(unit))


class Dress(NamedTuple):
    """What a cell says apart from its digits."""

    sign: int
    prefix: str
    unit: str


def dress(before: str, after: str) -> Dress:
    before, after = ROUGHLY.sub("", before.strip()).strip(), TERMS.sub("", after.strip()).strip()
    after, sign = after.removesuffix(",-"), 1
    if "(" in before and after.endswith(")"):  # as accountants write a loss
        before, after, sign = before.replace("(", "", 1), after[:-1], -1
    elif after == "-":
        after, sign = "", -1
    elif "-" in (before[:1], before[-1:]):
        before, sign = before.replace("-", "", 1), -1
    before, after = before.strip("+ "), after.strip()
    if before.casefold() in CURRENCIES:
        return Dress(sign, "", before + ("" if after in ("元", before) else after))
    return Dress(sign, before, after)


def unit_in_name(name: str) -> str | None:
    """The unit in a heading such as `价格（万元）` or `总价/万`."""
    found = re.search(r"[(\[/]([^()\[\]]+)[)\]]?$", normalize("NFKC", name))
    return found[1].strip() if found and is_known(found[1].strip()) else None


def _area_in_name(name: str) -> float | None:
    """The size of the unit in a heading such as `sqft_living` or `面积（平方米）`."""
    words = re.sub(r"\bsq(uare)? f(ee|oo)?t\b", "sqft", name_words(name)).replace("m2", "m²")
    found = (SIZES[word] for word in re.findall(r"\w+", words) if word in SIZES)
    return next((size for size, of in found if of == "m²"), None)


def factor(cell: Dress, column: Column) -> float | None:
    """What takes a cell's number to the column's unit, or None if it measures something else."""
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
        named = cell.unit.casefold() in column.name.casefold()
        return cell.sign if named or (given.size == 1 and is_known(cell.unit)) else None
    wanted = measure(column.unit)
    if given.of and wanted.of:
        alike = given.of == wanted.of or (not is_known(column.unit) and given.of in wanted.of)
    else:  # 万 beside 万元
        alike = given.of + wanted.of in ("", *CURRENCIES) and "%" not in cell.unit + column.unit
    return cell.sign * given.size / wanted.size if alike else None
