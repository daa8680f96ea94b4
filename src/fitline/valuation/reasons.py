"""Why a model of sales leaves a column out, beside the reasons that any model has."""

from fitline.messages import _


def wordings() -> dict[str, str]:
    """Return the phrase for each reason."""
    return {
        "assessed": _("it is an old assessment, which would take the credit from the attributes"),
        "dated": _("it follows from the date of sale, which the model has"),
    }
