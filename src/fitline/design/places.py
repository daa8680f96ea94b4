"""Telling by its name whether a column holds places, or numbers that are codes."""

import re
from collections.abc import Iterable

from fitline.io.names import name_words

_DISTRICTS = (
    r"zip|(zip|post|postal) ?code|plz|district|borough|boro|ward|tract|precinct|township|region"
    r"|neighbou?rhood|nbhd|nbrhd|nghbrhd|suburb|quartier|arrondissement|barrio|bezirk|stadtteil|locality"
)
# As part of a number's name these may well be amounts, as in "city tax" and "street width".
_OTHER_PLACES = "block|city|town|municipality|subdivision|street|community|county|estate|location"
_NUMBER = r"(no|nr|num|number|#)"
_DISTRICT = re.compile(rf"\b({_DISTRICTS})\b|区域|城区|辖区|行政区|板块|商圈|街道|邮编")
_PLACE = re.compile(rf"\b({_OTHER_PLACES})(code)?\b|^(tax )?area$|区$|地段|小区")
_PLACE_CODE = re.compile(
    rf"(tax |census )?({_DISTRICTS}|{_OTHER_PLACES})( ?(code|id|{_NUMBER}))?"
    rf"|tax lot|(tax )?lot {_NUMBER}|邮编"
)
_CODE = re.compile(
    rf"\b({_DISTRICTS}|block|parcel|pin|apn|bbl|zone|type|(sub ?)?class|code|cd|id)( ?{_NUMBER})?"
    r"( (at|of) .*)?$|编码|代码|编号"
)
_MEASURE_OF_PLACE = re.compile(r"\b(dist|distance|km|miles?|minutes?|to|from|per|in)\b")


def is_district_name(name: str) -> bool:
    return bool(_DISTRICT.search(name_words(name)))


def is_place_name(name: str) -> bool:
    """Whether a category of this name holds places."""
    return is_district_name(name) or bool(_PLACE.search(name_words(name)))


def is_place_code_name(name: str, columns: Iterable[str]) -> bool:
    """Whether a number of this name is a place's code. A "lot" is one only beside a block."""
    if (words := name_words(name)) == "lot":
        return any(name_words(other) in ("block", "tax block") for other in columns)
    return bool(_PLACE_CODE.fullmatch(words))


def is_code_name(name: str, columns: Iterable[str] = ()) -> bool:
    """Whether a number of this name is a code, as "tax class at sale" is and "km to ward" not."""
    words = name_words(name)
    named = _CODE.search(words) and not _MEASURE_OF_PLACE.search(words)
    return bool(named) or is_place_code_name(name, columns)
