"""The page's controls by the library's keywords, so that a message can name the one that helps."""

import msgspec

from fitline.io.sources.delimited import ENCODINGS
from fitline.messages import _
from fitline.spelling import Command, Option, Unknown, as_flag, listed
from fitline.web.fits import OVERRULES, Fit

SWITCHED = ("exclude", "include", "exposure")  # each leaves a column out, or takes it in
OF_CELLS = ("types", "where", "guess", "missing_codes")
ROLES = ("homes", "sale_date", "place", "size", "parcel", "deed", "arms_length", "assessed")
OF_FITS = (*OF_CELLS, *SWITCHED, *ROLES, *OVERRULES, "target", "features", "auto", "screen")
OF_CHANNEL_FITS = ("holidays", "time", "roi", "lift")


def absent_controls(step: str, fit: Fit | None) -> tuple[str, ...]:
    """The options that have a control somewhere, but none that would help here."""
    if step == "data" or not fit:
        return ()
    if not fit.chosen:  # a saved model
        return OF_FITS if fit.upload else OF_FITS + OF_CHANNEL_FITS
    return ("sales", *OF_CELLS) if step == "value" else ("sales",)


def label(name: str) -> str | None:
    """What the page calls an option; None if it has no control for it."""
    return {
        "target": _("Column to predict"),
        "features": _("Use"),
        "auto": _("Automatic model"),
        "encoding": _("Encoding"),
        "separator": _("Between cells"),
        "decimal": _("Decimal mark"),
        "date_order": _("Date order"),
        "sheet": _("Sheet"),
        "header": _("Column names"),
        "header_row": _("Row with the names"),
        "types": _("Kind"),
        "where": _("Use only rows where"),
        "guess": _("Take the file as it stands"),
        "missing_codes": _("Code for missing"),
        "screen": _("Keep every sale"),
        "homes": _("Sales of homes"),
        "sale_date": _("Date of sale"),
        "place": _("Place"),
        "size": _("Size"),
        "parcel": _("Property"),
        "deed": _("Deed"),
        "arms_length": _("At arm's length"),
        "assessed": _("Old assessment"),
        "sales": _("Add the model's data"),
        "date": _("Value as of"),
        "choose": _("Data rows to use"),
        "reject": _("Data rows to reject"),
        "rates": _("Your own rates"),
        "max_distance": _("Farthest sale"),
        "max_months": _("Oldest sale"),
        "keep_rows": _("Data rows to count in full"),
        "drop_rows": _("Data rows to screen out too"),
        "by": _("Group by"),
        "latest": _("Test on the latest sales"),
        "assessment_level": _("Level of assessment"),
        "channels": _("Columns that are spend"),
        "holidays": _("Holidays of country"),
        "time": _("Column of dates"),
        "region": _("Region"),
        "roi": _("Known returns"),
        "lift": _("Lift tests"),
        "limits": _("Limits and conditions"),
        "band": _("Most change from current spend"),
        "periods": _("Periods"),
        "by_region": _("Split by region too"),
        "budget": _("Budget"),
        "goal": _("Goal"),
        "margin": _("Margin"),
        "start": _("First date"),
        "end": _("Last date"),
        "learning_rate": _("Learning rate"),
        "iterations": _("Steps to take"),
        "init": _("Start of b and w"),
        "scale": _("Scaling"),
    }.get(name)


def choices(name: str) -> dict[str, str]:
    """The values of an option that is chosen from a list, with what the page calls each."""
    scripts = {"gb18030": "简体中文", "big5": "繁體中文", "cp932": _("Japanese")}
    scripts |= {"cp949": _("Korean"), "cp1250": _("Central European"), "cp1251": _("Cyrillic")}
    scripts |= {"cp1252": _("Western European"), "utf-8": "Unicode", "utf-16": "Unicode"}
    return {
        "encoding": {code: f"{scripts[code]} ({code})" for code in ENCODINGS if code in scripts},
        "separator": {",": _("Comma"), ";": _("Semicolon"), "tab": _("Tab"), "|": "|"},
        "decimal": {".": "1,234.5", ",": "1.234,5"},
        "date_order": {"dmy": _("Day first"), "mdy": _("Month first"), "ymd": _("Year first")},
        "header": {"True": _("The file has them"), "False": _("The file has none")},
        "homes": {"True": _("Yes"), "False": _("No")},
        "types": {
            "number": _("number"),
            "category": _("category"),
            "date": _("date"),
            "text": _("text"),
        },
        "scale": {"minmax": _("By range"), "standard": _("Standardised"), "none": _("No scaling")},
    }.get(name, {})


def as_control(option: Option, absent: tuple[str, ...] = ()) -> str:
    """For the page: “Date order: Day first”."""
    if isinstance(option, Unknown):
        return _("an empty box")
    if option == Command("screen"):
        return _("fitline's Market step")
    text = None if isinstance(option, Command) or option.name in absent else label(option.name)
    if option.name in SWITCHED and option.name not in absent:
        return _("its switch on the Data step")
    if not text:
        return _("{flag} (on the command line)").format(flag=as_flag(option))
    value = option.value
    if isinstance(value, dict):  # by column
        column, value = next(iter(value.items()))
        text = _("{control} of {column}").format(control=text, column=column)
    chosen = choices(option.name).get(str(value), None if isinstance(value, bool) else value)
    if chosen is None:
        return _("“{control}”").format(control=text)
    return _("“{control}: {value}”").format(control=text, value=listed(chosen))


def as_json(option: Option) -> str:
    """For the API: `"decimal": ","`, or `"rooms": null` for a value that is not known."""
    if isinstance(option, Command):
        return as_flag(option)
    bare = option.value is None and not isinstance(option, Unknown)
    parts = [option.name] if bare else [option.name, option.value]
    return ": ".join(msgspec.json.encode(part).decode() for part in parts)
