"""Pages that open offline and print well."""

from fitline.report.fit_page import report

__all__ = ["report"]
