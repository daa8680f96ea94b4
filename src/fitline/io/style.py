"""How a table was found to be written, under the names of the options that overrule it."""

from dataclasses import dataclass

from fitline.errors import listing
from fitline.io.table import Table
from fitline.messages import _


@dataclass(frozen=True)
class Style:
    """Of a table's first file. None where nothing in it depends on the choice."""

    encoding: str | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    header_row: int | None

    @classmethod
    def of(cls, table: Table) -> "Style":
        """Where columns differ in their decimal marks or date orders, both are given."""
        source, columns = table.source, table.columns.values()
        marks = {c.decimal for c in columns if c.kind == "number" and c.decimal}
        orders = {c.date_order for c in columns if c.kind == "date" and c.date_order}
        decimal = " ".join(sorted(marks)) if source.separator or "," in marks else None
        date_order = " ".join(sorted(orders)) or None
        return cls(
            source.encoding, source.separator, decimal or None, date_order, source.header_row
        )

    def describe(self) -> list[str]:
        """One sentence, or none for a table that had nothing to settle."""
        separators = {"\t": _("tab"), " ": _("space")}
        separator = self.separator and separators.get(self.separator, repr(self.separator))
        facts = {
            _("encoding {value}"): self.encoding,
            _("separator {value}"): separator,
            _("decimal mark {value}"): self.decimal and repr(self.decimal),
            _("date order {value}"): self.date_order,
            _("header in row {value}"): self.header_row,
        }
        known = [text.format(value=value) for text, value in facts.items() if value]
        return [_("Read with {facts}.").format(facts=listing(known))] if known else []
