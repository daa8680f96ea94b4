"""Why a model of sales leaves out a column or a row, beside the reasons that any model has."""

from fitline.messages import _


def wordings() -> dict[str, str]:
    """Return the phrase for each reason."""
    return {
        "screened": _("not a market sale"),
        "assessed": _("it is an old assessment, which would take the credit from the attributes"),
        "dated": _("it follows from the date of sale, which the model has"),
    }
