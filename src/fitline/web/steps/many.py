"""A dropped file, given back with each row's figure: as `fitline predict`, or as a roll."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import polars as pl
from fastapi import APIRouter, HTTPException, Request, Response, UploadFile
from fastapi.responses import FileResponse

from fitline.errors import FitlineError
from fitline.io.inputs import open_table
from fitline.io.writing import write_table
from fitline.messages import _, ngettext
from fitline.methods.options import reading_from
from fitline.model import export, prediction
from fitline.model.flags import explain_flag
from fitline.valuation.roll import roll_parts
from fitline.web.access import MEGABYTE, too_large
from fitline.web.fits import Fit
from fitline.web.forms import Problems, Texts, filled, number, reading_of
from fitline.web.shelf import Viewed, shelf_of
from fitline.web.steps.value import value_page
from fitline.web.tables import MEDIA_TYPES, ending_like
from fitline.web.upload import Upload

router = APIRouter(prefix="/value")
MAX_UNPACKED = 5  # times the upload limit, for the cells of a workbook or a compressed file
LEVEL = 0.95
SHOWN_FLAGS = 8


@dataclass
class _Pricing:
    """Writes the rows with their figures, and keeps what there is to say about them."""

    fit: Fit
    source: Upload
    result: Upload
    reading: dict[str, Any]
    megabytes: int
    rows: int = 0
    size: float = 0
    flagged: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def predict(self) -> None:
        model, request = self.fit.model, prediction.Request(LEVEL)
        table = export.open_to_predict(model, self.source.path, reading_from(self.reading))
        frames = (
            self._counted(export.priced_frame(batch, found), found)
            for batch, found in export.predicted_batches(model, table, request)
        )
        write_table(self.result.path, frames, table.notation())
        self.notes = export.describe_export(model, table, Counter())

    def value_roll(self, date: str | None, comparables: int) -> None:
        fit = self.fit
        options: dict[str, Any] = {"date": date, **self.reading}
        if comparables:
            sales = open_table(fit.file.path, reading_from(fit.reading))
            options |= {"sales": sales, "comparables": comparables}

        def frames() -> Iterator[pl.DataFrame]:
            for part in roll_parts(fit.model, self.source.path, **options):
                dated = [_("As of {date}.").format(date=part.date)] if part.date else []
                self.notes = [*dated, *part.remarks]
                yield self._counted(part.frame(), part.predictions)

        table = open_table(self.source.path, reading_from(self.reading))
        write_table(self.result.path, frames(), table.notation())

    def describe(self) -> list[str]:
        ready = ngettext("{count:,} row is ready.", "{count:,} rows are ready.", self.rows)
        lines = [ready.format(count=self.rows), *self.notes]
        for flag in export.by_urgency(self.flagged)[:SHOWN_FLAGS]:
            count = self.flagged[flag]
            text = ngettext("{count:,} row: {flag}", "{count:,} rows: {flag}", count)
            lines.append(text.format(count=count, flag=explain_flag(self.fit.model, flag)))
        return lines + [_("The file has further flags.")] * (len(self.flagged) > SHOWN_FLAGS)

    def _counted(self, frame: pl.DataFrame, found: prediction.Predictions) -> pl.DataFrame:
        self.flagged.update({flag: int(rows.sum()) for flag, rows in found.marks.items()})
        self.rows, self.size = self.rows + frame.height, self.size + frame.estimated_size()
        if self.size > self.megabytes * MEGABYTE:
            raise FitlineError(too_large(self.megabytes))
        return export.with_flags_in_words(self.fit.model, frame, found)


@router.post("/upload")
def price_file(request: Request, view: Viewed, file: UploadFile, texts: Texts) -> Response:
    fit, shelf, given, problems, lines = view.fit, shelf_of(request), filled(texts), Problems(), []
    with problems.at("homes"):
        source = shelf.store(file.filename, file.file)
        name = f"{source.stem}-by-{fit.file_name(ending_like(source))}"
        result, limit = shelf.store(name, BytesIO()), request.app.state.access.upload_megabytes
        job = _Pricing(fit, source, result, reading_of(texts), MAX_UNPACKED * limit)
        comparables = int(number("comparables", given.get("each", "0")))
        with source.named(), result.named(), fit.named():
            if comparables or "date" in given:
                job.value_roll(given.get("date"), comparables)
            else:
                job.predict()
        view.work.offer(fit, result)
        lines = job.describe()
    return value_page(request, view, problems, priced=lines)


@router.get("/predictions")
def predictions(view: Viewed, file: str) -> Response:
    if file not in view.work.downloads:
        raise HTTPException(410, _("This download made room for newer ones. Drop the file again."))
    result = view.work.downloads[file][1]
    return FileResponse(
        result.path, filename=result.name, media_type=MEDIA_TYPES[result.path.suffix]
    )
