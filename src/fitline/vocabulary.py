"""What a column's name says that it holds. These are the only words about trades in the core.

They count only where fitline itself chooses or types a column. A name that the user gives in a
formula or as a feature changes no figure. Each pattern is matched against the name as separate
lower-case words, and wants whole words, but for the languages that write compounds as one.
"""

import re
from collections.abc import Iterable

from fitline.io.batch import Column
from fitline.io.cells.units import CURRENCIES, SCALES, measure
from fitline.io.names import name_key, name_words

# Amounts
PRICE = (
    r"price|prix|preis|prijs|hinta|[价價価]|租金"
    r"|(\b(pre(ci?o|ço|zzo)|cena|цена|rent(al)?|val(or|eur))|cost[eo]?)s?(?![a-z])"
)
PER_AREA = (
    r"单价|單價|単価|每平|^均价|\bunit ?price|\bpp(sf|sm|m2)\b|\bpsf\b"
    r"|(\b(per|pro|par|por|au)|/) ?(sq|m2|qm|m\b|f[ot]|area|平)"
    r"|(price|prix|precio|valor) ?(sq ?[fm]|m2)|(quadratmeter|qm|m2) ?pr(eis|ijs)"
)
AREA = r"area|size|\bsq|sq(ft|m)\b|\bsurface|\bsuperficie|fläche|m2\b|面积|面積|平米|平方"
RATIO = r"/|\b(per|pro|par|por|rate|ratio|cp[acilm]|roas)\b|率|单价|單價"
CHARGE = r"\b(fees?|hoa|tax(es)?|charges?|condo\w*)\b|hausgeld|费|費|税"
AVERAGE = r"\b(av(era)?g|mean|median|neighbo)|均|小区|周边"
RECAST = r"\b(log|ln|sqrt|rank|z|scaled|norm)|log$|对数"
WORKED_OUT = r"commission|provision|total|gross|brutto|deposit|duty|佣金|合计|总|總"
# What people predict, the likeliest first.
TARGETS = (
    r"^(y|target)$",
    r"total ?price|price total|总价|(sales?|sold|selling|close) ?price|成交价",
    r"^(total )?(sales|revenue)\b(?! per\b)|销售额|销量",
    r"^(price|prix|preis|precio|价格|售价|房价)( ?\(.*)?$",
    r"^(conversions|purchases|orders)$",
    PRICE,
    r"house value",
)

# Columns that name their rows
COUNTER = (
    r"^(unnamed:? ?\d*|column1|level 0|#|no|nr|n°|num|number|index|idx|order|obs|rownames?"
    r"|(row|serial|sr|sl|s|record|case|lfd) ?(no|nr|num|number|index)?|序号|行号|序|索引)$"
)
IDENTIFIER = (
    r"\b(id|ids|uuid|guid|pid|mls|apn|sku|ref|identifier|phone)\b|(?<![a-z])id$"
    r"|编号|编码|单号|证号|电话|手机号"
)
# These are also said of counts and kinds, so the values must agree.
PERHAPS_IDENTIFIER = r"((?<!pa)(?<!\bb)id|\b(no|nr|number|key|code|parcel|reference)|#|号)$"
ADDRESS = r"\b(address|addr|situs|pin|bbl)\b|地址"

# Times
DATE = r"(\b(date|datum|fecha)|日期|年月日?|(成交|挂牌|交易)时间)$|^date\b"
PERIOD = r"^((day|week|month|period)( (of|start\w*|end\w*))?|周|月份)$"
MONTH = r"month|monat|period|date|datum|yyyymm|月"
WEEK = r"week|\b(wk|kw|woche|semaine|semana|yyyyww)\b|[周週]"

# Places
NORTH = r"\b(lat|latt?itude|northing|y ?coord\w*|coord\w* y)\b|纬度|y ?坐标"
EAST = r"\b(lon|lng|long|longt?itude|easting|x ?coord\w*|coord\w* x)\b|经度|x ?坐标"
POSTCODE = (
    r"\b(zip|plz|cep|(zip|post(al)?) ?code|c[oó]d(e|igo) postal|post(leitzahl|i?nummer|inumero))\b"
    r"|邮编|邮政编码|郵便番号"
)
_DISTRICTS = (
    r"zip|(zip|post|postal) ?code|plz|district|borough|boro|ward|tract|precinct|township|region"
    r"|neighbou?rhood|nbhd|nbrhd|nghbrhd|suburb|quartier|arrondissement|barrio|bezirk|stadtteil"
    r"|locality"
)
# As part of a number's name these may well be amounts, as in "city tax" and "street width".
_OTHER_PLACES = (
    "block|city|town|commune|municipality|subdivision|street|community|county|estate|location"
)
_NUMBER = r"(no|nr|num|number|#)"
DISTRICT = rf"\b({_DISTRICTS})\b|区域|城区|辖区|行政区|板块|商圈|街道|邮编"
PLACE = rf"{DISTRICT}|\b({_OTHER_PLACES})(code)?\b|^(tax )?area$|区$|地段|小区"
PLACE_CODE = (
    rf"^((tax |census )?({_DISTRICTS}|{_OTHER_PLACES})( ?(code|id|{_NUMBER}))?"
    rf"|tax lot|(tax )?lot {_NUMBER}|邮编)$"
)
CODE = (
    rf"\b({_DISTRICTS}|block|parcel|pin|apn|bbl|zone|type|(sub ?)?class|code|cd|id)( ?{_NUMBER})?"
    r"( (at|of) .*)?$|编码|代码|编号"
)
MEASURE_OF_PLACE = r"\b(dist|distance|km|miles?|minutes?|to|from|per|in)\b"


def says(name: str, *patterns: str) -> bool:
    """Whether a column's name has any of these words."""
    return bool(re.search("|".join(patterns), name_words(name)))


def is_price(column: Column) -> bool:
    return says(column.name, PRICE) or measure(column.unit or "").is_money


def is_unit_price(column: Column) -> bool:
    """Whether it is a price per area."""
    name = column.name
    if measure(column.unit or "").of.endswith("/m²") or says(name, r"\b(pp?sf|ppsm)\b"):
        return True
    return says(name, PER_AREA) and (is_price(column) or says(name, "[$€£¥元]"))


def is_ratio(column: Column) -> bool:
    """Whether it is one amount over another, as "Cost / conv." is."""
    return says(column.name, RATIO) or is_unit_price(column)


def is_area(column: Column) -> bool:
    named = says(column.name, AREA) and not is_unit_price(column)
    return named or measure(column.unit or "").of == "m²"


def is_named_after(name: str, target: Column) -> bool:
    """Whether a name holds the target's or, beside a price, is only a currency's."""
    if stem(name):
        return len(own := stem(target.name)) > 1 and own in name_key(name)
    return is_price(target) and len(name) > 1


def is_worked_out(name: str, target: Column) -> bool:
    """Whether a name says that an exact relation runs from the target to its column."""
    return is_named_after(name, target) or (says(name, CHARGE, WORKED_OUT) and is_price(target))


def stem(name: str) -> str:
    """Return the name without its currency or its unit in brackets."""
    words = re.sub(r"\(.*\)|[美欧港日万]元|人民币|英镑|港币", " ", name_words(name)).split()
    return "".join(w for w in words if w not in CURRENCIES and w not in SCALES and w != "in")


def named_coordinates(names: Iterable[str]) -> tuple[str, ...]:
    """Return the north and the east column among these, or nothing."""
    names = list(names)
    north, east = ([name for name in names if says(name, words)] for words in (NORTH, EAST))
    return (north[0], east[0]) if north and east and north[0] != east[0] else ()


def is_district_name(name: str) -> bool:
    return says(name, DISTRICT, r"\b(town|city|commune|municipality)\b")


def is_place_name(name: str) -> bool:
    """Whether a category of this name holds places."""
    return says(name, PLACE)


def is_place_code_name(name: str, columns: Iterable[str]) -> bool:
    """Whether a number of this name is a place's code. A "lot" is one only beside a block."""
    if says(name, "^lot$"):
        return any(says(other, "^(tax )?block$") for other in columns)
    return says(name, PLACE_CODE)


def is_code_name(name: str, columns: Iterable[str] = ()) -> bool:
    """Whether a number of this name is a code, as "tax class at sale" is and "km to ward" not."""
    named = says(name, CODE) and not says(name, MEASURE_OF_PLACE)
    return named or is_place_code_name(name, columns)
