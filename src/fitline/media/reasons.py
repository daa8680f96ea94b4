"""Why a media model leaves out a column or a row, beside the reasons that any model has."""

from fitline.messages import _


def wordings() -> dict[str, str]:
    """Return the phrase for each reason. `{first}` is the column that the reason speaks of."""
    return {
        "outcome": _("it is a result of the spend, as {first!r} is, and would take the credit"),
        "regional": _("it never changes within a {first!r}, whose own level stands for it"),
        "mixed": _("it differs among rows that were added up"),
        "no_place": _("no date or no region"),
        "no_spend": _("before or after all the dates of spend"),
    }
