"""Step 3: the value of one home as its form changes, and of a file of them."""

from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import PurePath
from typing import Any, NamedTuple

import polars as pl
from fastapi import APIRouter, HTTPException, Request, Response, UploadFile
from fastapi.responses import FileResponse

from fitline.errors import FitlineError, listing
from fitline.io.cells.typed import read_values
from fitline.io.table import open_table
from fitline.io.writing import write_table
from fitline.messages import _, ngettext
from fitline.model import prediction
from fitline.model.effects import effects, plain
from fitline.model.export import predicted_batches, priced_frame
from fitline.model.feature import Feature
from fitline.model.model import Model
from fitline.report.valuation_page import valuation_page
from fitline.settings import Settings
from fitline.valuation import wording
from fitline.valuation.appraisal import Valuer
from fitline.valuation.ratios import values_property
from fitline.valuation.results import Appraisal
from fitline.web.access import MEGABYTE, too_large
from fitline.web.fields import Slider, slider, spelled
from fitline.web.fits import Fit
from fitline.web.forms import Problems, Texts, under
from fitline.web.pages import download, page
from fitline.web.upload import Upload
from fitline.web.work import OwnFit, OwnWork, Work

router = APIRouter(prefix="/value")
MAIN_ATTRIBUTES = 8
LISTED_LEVELS = 30  # with more, a level is searched for by typing
MAX_UNPACKED = 5  # times the upload limit, for the cells of a workbook or a compressed file


class Field(NamedTuple):
    feature: Feature
    typical: str
    slider: Slider | None
    main: bool
    start: str  # if empty, the value is taken from similar sales

    @property
    def listed(self) -> bool:
        return 0 < len(self.feature.levels) <= LISTED_LEVELS


def _valuer(fit: Fit) -> Valuer:
    return Valuer(fit.model, fit.upload.path, **fit.reading) if fit.upload else Valuer(fit.model)


def _fields(fit: Fit) -> list[Field]:
    """The attributes that matter most come first."""
    model, valuer, fields = fit.model, fit.kept(_valuer), []
    ranked = effects(model)
    for rank, effect in enumerate(ranked):
        main = rank < MAIN_ATTRIBUTES or len(ranked) <= MAIN_ATTRIBUTES + 2
        for name in effect.columns:
            feature, value = model.features[name], valuer.typical[name]
            text = spelled(feature.column, plain(model, name, value))
            # A typical place would go on contradicting the district that the user then picks.
            place = len(effect.columns) > 1 or len(feature.levels) > LISTED_LEVELS
            start = text if main and not place and name != valuer.date_column else ""
            along = slider(feature, value) if start and not isinstance(value, str) else None
            fields.append(Field(feature, text, along, main, start))
    return fields


def _remember(work: Work, fit: Fit, texts: dict[str, str]) -> None:
    """A value stays even while the model on show has no use for it."""
    given = {name: text for name, text in under("x:", texts).items() if name in fit.model.features}
    work.entered["value"] = work.entered.get("value", {}) | given


def _home(work: Work, fit: Fit) -> dict[str, str]:
    entered = work.entered.get("value", {})
    return {f.feature.name: entered.get(f.feature.name, f.start) for f in fit.kept(_fields)}


def _appraised(fit: Fit, home: dict[str, str], problems: Problems) -> Appraisal | None:
    for name, text in home.items():
        with problems.at(f"x:{name}"):
            read_values([fit.model.features[name].column], {name: text})
    if not under("x:", problems):
        with problems.at("home"):
            return fit.kept(_valuer).value(home)
    return None


def _page(request: Request, work: Work, fit: Fit, problems: Problems, **more: Any) -> Response:
    context: dict[str, Any] = {"fields": [], "home": {}, "appraisal": None, "priced": []}
    with problems.at("home"):
        home = _home(work, fit)
        appraisal = _appraised(fit, home, problems)
        context |= {"fields": fit.kept(_fields), "home": home, "appraisal": appraisal}
    homes = values_property(fit.model)
    return page(request, work, "value", problems, wording=wording, homes=homes, **context | more)


@router.get("")
def show(request: Request, work: OwnWork, fit: OwnFit) -> Response:
    return _page(request, work, fit, Problems())


@router.post("")
def change(request: Request, work: OwnWork, fit: OwnFit, texts: Texts) -> Response:
    _remember(work, fit, texts)
    return _page(request, work, fit, Problems())


@router.post("/page")
def printable(request: Request, work: OwnWork, fit: OwnFit, texts: Texts) -> Response:
    _remember(work, fit, texts)
    if appraisal := _appraised(fit, _home(work, fit), Problems()):
        return download(valuation_page(appraisal), "valuation.html", "text/html")
    return _page(request, work, fit, Problems())


@router.post("/upload")
def price_file(request: Request, work: OwnWork, fit: OwnFit, file: UploadFile) -> Response:
    problems, lines = Problems(), []
    with problems.at("homes"):
        homes = Upload(work.folder, file.filename, file.file)
        name = PurePath(homes.name)
        suffix = ".xlsx" if name.suffix.lower() in (".xls", ".xlsx") else ".csv"
        priced = Upload(work.folder, f"{name.stem}-predicted{suffix}", BytesIO())
        with homes.named(), priced.named():
            lines = _price(fit.model, homes, priced, request.app.state.access.upload_megabytes)
        work.priced = priced
    return _page(request, work, fit, problems, priced=lines)


def _price(model: Model, homes: Upload, priced: Upload, megabytes: int) -> list[str]:
    """Write the predictions, and say how that went."""
    table, flagged = open_table(homes.path, Settings(), model.design.columns), Counter[str]()

    def frames() -> Iterator[pl.DataFrame]:
        size = 0.0
        for batch, result in predicted_batches(model, table, prediction.Request(0.95)):
            flagged.update({flag: int(rows.sum()) for flag, rows in result.marks.items()})
            frame = priced_frame(batch, result)
            if (size := size + frame.estimated_size()) > MAX_UNPACKED * megabytes * MEGABYTE:
                raise FitlineError(too_large(MAX_UNPACKED * megabytes))
            yield frame

    write_table(priced.path, frames())
    count = table.count_rows()
    lines = [ngettext("{count:,} row is ready.", "{count:,} rows are ready.", count)]
    lines = [lines[0].format(count=count), *(note.describe() for note in table.notes)]
    if flagged:
        counts = (f"{flag} ({rows:,})" for flag, rows in flagged.most_common())
        lines.append(_("Rows with flags: {counts}.").format(counts=listing(counts)))
    return lines


@router.get("/predictions")
def predictions(work: OwnWork) -> Response:
    if not work.priced:
        raise HTTPException(404)
    return FileResponse(work.priced.path, filename=work.priced.name)
