"""What a column's name and unit say that it holds: a price, a price per area, an area."""

import re

from fitline.io.batch import Column
from fitline.io.cells.units import CURRENCIES, SCALES, measure
from fitline.io.names import name_key, name_words

PRICE = re.compile(
    r"price|prix|preis|\bpre(ci?o|ço|zzo)|prijs|hinta|cena|цена|cost|\brent|\bval(or|eur)\b"
    r"|[价價価]|租金"
)
PER_AREA = re.compile(
    r"单价|單價|単価|每平|^均价|\bunit ?price|\bpp(sf|sm|m2)\b|\bpsf\b"
    r"|(\b(per|pro|par|por|au)|/) ?(sq|m2|qm|m\b|f[ot]|area|平)"
    r"|(price|prix|precio|valor) ?(sq ?[fm]|m2)|(quadratmeter|qm|m2) ?pr(eis|ijs)"
)
RATIO = re.compile(r"/|\b(per|pro|par|por|rate|ratio|cp[acilm]|roas)\b|率|单价|單價")
CHARGE = re.compile(r"\b(fees?|hoa|tax(es)?|charges?|condo\w*)\b|hausgeld|费|費|税")
AVERAGE = re.compile(r"av(era)?g|mean|median|\bneighbo|均|小区|周边")
AREA = re.compile(r"area|sq|size|surface|superficie|fläche|m2|面积|面積|平米|平方")
RECAST = re.compile(r"\b(log|ln|sqrt|rank|z|scaled|norm)|log$|对数")
WORKED_OUT = re.compile(r"commission|provision|total|gross|brutto|deposit|duty|佣金|合计|总|總")


def is_price(column: Column) -> bool:
    return bool(PRICE.search(name_words(column.name))) or measure(column.unit or "").is_money


def is_unit_price(column: Column) -> bool:
    words = name_words(column.name)
    if measure(column.unit or "").of.endswith("/m²") or re.search(r"\b(pp?sf|ppsm)\b", words):
        return True
    return bool(PER_AREA.search(words) and (is_price(column) or re.search("[$€£¥元]", words)))


def is_ratio(column: Column) -> bool:
    """Whether the name says that it is one amount over another, as "Cost / conv." does."""
    return bool(RATIO.search(name_words(column.name))) or is_unit_price(column)


def is_area(column: Column) -> bool:
    named = AREA.search(name_words(column.name)) and not is_unit_price(column)
    return bool(named) or measure(column.unit or "").of == "m²"


def is_named_after(name: str, target: Column) -> bool:
    """Whether it holds the target's name or, beside a price, is only a currency's."""
    if stem(name):
        return len(own := stem(target.name)) > 1 and own in name_key(name)
    return is_price(target) and len(name) > 1


def is_worked_out(column: Column, target: Column) -> bool:
    """Whether the name says that an exact relation runs from the target to this column."""
    words = name_words(column.name)
    is_charge = CHARGE.search(words) or WORKED_OUT.search(words)
    return is_named_after(column.name, target) or bool(is_charge and is_price(target))


def stem(name: str) -> str:
    """The name without its currency or its unit in brackets."""
    words = re.sub(r"\(.*\)|[美欧港日万]元|人民币|英镑|港币", " ", name_words(name)).split()
    return "".join(w for w in words if w not in CURRENCIES and w not in SCALES and w != "in")
