"""The spellings of a date, taken apart into year, month, day and time."""

import re

import polars as pl

# English, German, French, Dutch, Spanish, Portuguese, Italian, Scandinavian, Indonesian, Turkish,
# Polish and Russian. The last two are spelled as after a day's number.
MONTH_NAMES = [
    "january januar jänner janvier januari enero janeiro gennaio ocak stycznia января",
    "february februar février februari febrero fevereiro febbraio şubat lutego февраля",
    "march märz mrz mars maart mrt marzo março marts maret mart marca марта",
    "april avril abril aprile nisan kwietnia апреля",
    "may mai mei mayo maio maggio maj mayıs maja мая май",
    "june juni juin junio junho giugno haziran czerwca июня июнь",
    "july juli juillet julio julho luglio temmuz lipca июля июль",
    "august août augustus agosto augusti agustus ağustos sierpnia августа",
    "september septembre septiembre setembro settembre eylül września сентября",
    "october oktober octobre octubre outubro ottobre ekim października октября",
    "november novembre noviembre novembro kasım listopada ноября",
    "december dezember décembre diciembre dezembro dicembre desember aralık grudnia декабря",
]
MONTHS = {
    short: str(month)
    for month, names in enumerate(MONTH_NAMES, 1)
    for name in names.split()
    for short in (name, name[:3], name[:4], name[:5])
    if short != "jui"
} | {"q1": "1", "q2": "4", "q3": "7", "q4": "10"}
NAME = r"(?:de )?(\p{L}{3,12})\.?(?: de)?"
YEAR, TWO = "((?:1[6-9]|2[01])[0-9]{2})", "([0-9]{1,2})"
WEEK = r"(?:week|wk|[kc]?w) ?"
ANY_YEAR = "([0-9]{4}|[0-9]{2})"
MONTH_DAY = rf" ?[-/.年년] ?{TWO} ?[-/.月월] ?{TWO}[日号일.]?"
# The year before the first of each era, in Taiwan and in Japan.
ERAS = {"民國": 1911, "民国": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
MINGUO_YEAR = "0[0-9]{2}|1[0-4][0-9]"
MINGUO, BUDDHIST = ERAS["民國"], -543
# Each spelling is rewritten as year-month-day. In place of the first dash, ? says that the order
# of the numbers is open, ! the same of a date with points, and w that the last one is a week.
SPELLINGS = [
    (rf"^({YEAR[1:-1]}|25[0-9]{{2}}|{MINGUO_YEAR}){MONTH_DAY}", "${1}-${2}-${3}"),
    (rf"^([0-9]{{2}})[年년] ?{TWO}[月월] ?{TWO}[日号일]?", "${1}-${2}-${3}"),
    (rf"^{YEAR}([01][0-9])([0-3][0-9])(t|$| )", "${1}-${2}-${3}${4}"),
    (r"^(1[0-4][0-9]|0?[4-9][0-9])([01][0-9])([0-3][0-9])$", "0${1}-${2}-${3}"),  # Minguo
    (rf"^{YEAR} ?[-/.年년] ?{TWO}[月월]?$", "${1}-${2}-1"),
    (rf"^{YEAR}(?:m([0-9])|m?([01][0-9]))$", "${1}-${2}${3}-1"),  # Stata writes 2024m1
    (rf"^{TWO}[-/.]{YEAR}$", "${2}-${1}-1"),
    (rf"^{TWO}\. ?{TWO}\. ?{ANY_YEAR}\b\.?", "${3}!${1}-${2}"),
    (rf"^{TWO}[-/]{TWO}[-/]{ANY_YEAR}\b", "${3}?${1}-${2}"),
    (rf"^([12][0-9])[-/.]{TWO}[-/.]([1-9])$", "${1}-${2}-${3}"),  # no year has one digit
    (rf"^{TWO}(?:st|nd|rd|th|er|\.)?[- /]?{NAME},?[- /]?{ANY_YEAR}\b", "${3}-${2}-${1}"),
    (rf"^{NAME}[- ]{TWO}(?:st|nd|rd|th)?,?[- ]{ANY_YEAR}\b", "${3}-${1}-${2}"),
    (rf"^{NAME},?[- ]{YEAR}$", "${2}-${1}-1"),
    (rf"^{NAME}(?:-| ?['’])([0-9]{{2}})$", "${2}-${1}-1"),  # as Excel saves a month
    (rf"^{YEAR}(?:[- ]?q|年第?)([1-4])(?:季度|四半期)?$", "${1}-q${2}-1"),
    (rf"^(?:q([1-4])|([1-4])q)[- /]?{YEAR}$", "${3}-q${1}${2}-1"),
    (rf"^{YEAR}(?:[- /]?{WEEK}|年第?){TWO}[周週]?$", "${1}w1-${2}"),  # an ISO week
    (rf"^{WEEK}{TWO},?[- /]{YEAR}$", "${2}w1-${1}"),
    (rf"^{YEAR}[- /]?{NAME}[- /]{TWO}\b", "${1}-${2}-${3}"),
    (rf"^{YEAR}[- /]?{NAME}$", "${1}-${2}-1"),
]
STAMP = (
    r"(?<year>[0-9]{2,4})(?<form>[-?!w])(?<first>[0-9]{1,2}|\p{L}+|q[1-4])-(?<second>[0-9]{1,2})"
    r"(?:(?:[t:]|,? )(?<hour>[0-9]{1,2}):?(?<minute>[0-9]{2})"
    r"(?::?(?<seconds>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|[a-z]{2,3}t|[-+][0-9]{2}:?(?:[0-9]{2})?)?)?$"
)
WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
# What may stand around a date: its label or its weekday.
AROUND = (
    rf"^(?:sold(?: on)?|week of|成交(?:日期|时间)?):? ?|^{WEEKDAY},? "
    rf"| ?(?:成交|签约|挂牌|发布)$| ?[гr]\.$| ?\((?:[月火水木金土日월화수목금토일]|{WEEKDAY})\)$"
)
RANGE = r"^(.*?)(?: - | to | ?[~〜至—] ?)(.*[0-9].*)$|^([^-:]*)-([^-:]*)$"
ERA = rf"^({'|'.join(ERAS)}) ?([0-9]{{1,3}}|元)"
HALVES = {"上午": "am", "下午": "pm", "午前": "am", "午後": "pm", "오전": "am", "오후": "pm"}
HALF_DAY = rf" ?({'|'.join(HALVES)}) ?([0-9:]+)"
# Perhaps one of those three.
RARE = rf" - | to |[~〜至—]|^[^-:]*-[^-:]*$|^(?:{'|'.join(ERAS)})|{'|'.join(HALVES)}"
FIELD = re.compile(r"[0-9]+|[^\W\d]{3,}")
LONGEST_RANGE = 70  # characters
CENTURY_TURN = 69  # as in POSIX: 68 is 2068, 69 is 1969


def split_dates(tidied: pl.Series) -> pl.DataFrame:
    """Take each cell apart into its year, two other numbers and its time of day.

    The two are month and day, unless the `form` is one of those in `SPELLINGS`. A `short` date may
    start with its year, which is then the `leading_year`.
    """
    cells = tidied.str.to_lowercase().str.replace_all(AROUND, "")
    cells = cells.str.replace_many(["m²", "m³"], ["m2", "m3"])  # `tidy` took 2024m2 for an area
    rare = cells.str.contains(RARE) & (cells.str.len_chars() <= LONGEST_RANGE)
    if rare.any():
        cells = cells.replace({c: _western(_range_start(c)) for c in cells.filter(rare).to_list()})
    # The mark keeps a later spelling from rewriting the result of an earlier one.
    for pattern, standard in SPELLINGS:
        cells = cells.str.replace(pattern, "\x01" + standard)
        if cells.str.starts_with("\x01").all():
            break
    parts = cells.str.extract_groups("^\x01" + STAMP).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12)
    hours = hour + 12 * half.eq_missing("pm") + number("minute") / 60 + number("seconds") / 3600
    return parts.select(
        "form",
        year=_full_year(pl.col("year")),
        first=pl.col("first").replace(MONTHS).cast(pl.Int32, strict=False),
        second=pl.col("second").cast(pl.Int32),
        leading_year=_full_year(pl.col("first")),
        short=pl.col("year").str.len_bytes() + pl.col("first").str.len_bytes() == 4,
        time=hours / 24,
    )


def _full_year(digits: pl.Expr) -> pl.Expr:
    year = digits.cast(pl.Int32, strict=False)
    return year + (
        pl.when((digits.str.len_bytes() > 2) & (year < 200))
        .then(MINGUO)
        .when(year < 100)
        .then(pl.when(year < CENTURY_TURN).then(2000).otherwise(1900))
        .when(year // 100 == 25)
        .then(BUDDHIST)
        .otherwise(0)
    )


def _western(cell: str) -> str:
    """Rewrite `平成30年` as `2018年`, and `下午 3:00` as `3:00 pm`."""
    cell = re.sub(HALF_DAY, lambda time: f" {time[2]} {HALVES[time[1]]}", cell)
    return re.sub(ERA, lambda era: str(ERAS[era[1]] + int(era[2].replace("元", "1"))), cell)


def _range_start(cell: str) -> str:
    """Return the first day of a range, with the month and year that only the last may state."""
    ends = re.match(RANGE, cell)
    if not ends:
        return cell
    start, end = (text for text in ends.groups() if text is not None)
    first, last = FIELD.findall(start), list(FIELD.finditer(end))
    if ends[3] is not None and len(first) + len(last) < 4 and not len(start) == len(end) == 8:
        return cell  # a lone dash within one date, as in 2024-01
    dated = len(first) >= 3 or any(len(field) >= 4 and field.isdigit() for field in first)
    borrowed = min(3 - len(first), len(last) - 1)
    if dated or not first or borrowed < 1:
        return start
    rest = end[last[-borrowed - 1].end() :]
    if len(first) == 2 and len(last) == 3 and _spans_new_year(first, [field[0] for field in last]):
        rest = re.sub("[0-9]+", lambda year: f"{int(year[0]) - 1:02}", rest)
    return start.rstrip(".") + rest


def _spans_new_year(start: list[str], end: list[str]) -> bool:
    """Whether a range runs from some day of December to an earlier day of January."""
    numbers = [MONTHS.get(field, field) for field in (*start, *end[:2])]
    if not all(number.isdecimal() for number in numbers):
        return False
    a, b, c, d = map(int, numbers)
    return (a, c, b > d) == (12, 1, True) or (b, d, a > c) == (12, 1, True)
