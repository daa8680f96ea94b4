"""The JSON API. One row is answered on the event loop, as a thread would cost more than it."""

from dataclasses import dataclass
from typing import Any, get_args

import msgspec
from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fitline.errors import FitlineError, suggestion
from fitline.io.names import find_name
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.model.export import open_to_predict
from fitline.model.feature import Feature
from fitline.model.model import Model
from fitline.model.prediction import Interval, Kind
from fitline.spelling import Option, as_flag, spelling
from fitline.web.forms import number
from fitline.web.shelf import shelf_of

Row = dict[str, float | str | bool | list[Any] | dict[str, Any] | None]
_rows = msgspec.json.Decoder(Row | list[Row])
PARAMETERS = {
    "level": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1, "default": 0.95},
    "interval": {"enum": get_args(Interval), "default": "prediction"},
    "kind": {"enum": get_args(Kind), "default": "median"},
    "decimal": {"enum": [".", ","]},
    "date_order": {"enum": ["dmy", "mdy", "ymd"]},
    "lang": {"enum": ["en", "zh"]},
}
READING = ("decimal", "date_order")  # for text in a list, where that leaves them in doubt


@dataclass
class PredictedRow:
    """The figures for one row. They are null where it has none."""

    prediction: float | None
    lower: float | None
    upper: float | None
    flags: list[str]


@dataclass
class NamedOption:
    """An option or a column that an error's message names."""

    name: str
    value: Any


@dataclass
class Refusal:
    """What is wrong, and how to mend it."""

    error: str
    options: tuple[NamedOption, ...] = ()


ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "A prediction for each row, in order",
        "model": PredictedRow | list[PredictedRow],
    },
    400: {"description": "What is wrong, and how to mend it", "model": Refusal},
}


def api_router(served: Model | None) -> APIRouter:
    router = APIRouter(prefix="/api")
    router.get("/health", status_code=204)(health)
    router.post("/predict", responses=ANSWERS, openapi_extra=_description(served))(predict)
    router.get("/model")(describe)
    return router


async def health() -> Response:
    """Answers with nothing while the server is up."""
    return Response(status_code=204)


async def predict(request: Request) -> Response:
    """Predict one row, given as an object, or many, given as a list. Null is a gap."""
    model, options = _model(request), _options(request)
    try:
        rows = _rows.decode(await request.body())
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise FitlineError(
            _("Send a JSON object of names and values, or a list of them ({reason}).").format(
                reason=error
            )
        ) from error
    reading = {name: options.pop(name) for name in READING if name in options}
    if isinstance(rows, list):
        return await run_in_threadpool(_many, model, rows, reading, options)
    for name in reading:
        text = _("{option} is for a list. One object is read as the model's own file was.")
        raise FitlineError(text, option=Option(name))
    return _json(model.predict_interval(_flat(model, rows), **options).to_list()[0])


def _many(
    model: Model, rows: list[Row], reading: dict[str, Any], options: dict[str, Any]
) -> Response:
    if not rows:
        return _json([])
    table = open_to_predict(model, rows, reading_from(reading)) if reading else rows
    return _json(model.predict_interval(table, **options).to_list())


def _flat(model: Model, row: Row) -> Row:
    """Without its lists and objects, which the library would take for whole columns."""
    nested = [name for name, value in row.items() if isinstance(value, list | dict)]
    for name in (name for name in nested if find_name(name, model.features)):
        text = _("{name!r} needs a number, text or null. To predict many rows, send a list.")
        raise FitlineError(text, name=name)
    return {name: row[name] for name in row if name not in nested}


def describe(request: Request) -> Response:
    """What `fitline fit --json` prints, and under `inputs` what each feature takes."""
    model = _model(request)
    inputs = {name: _input(feature) for name, feature in model.features.items()}
    with spelling(as_flag):  # its advice is on fitting, which the API does not do
        return _json(model.to_dict() | {"inputs": inputs})


def _model(request: Request) -> Model:
    if model := shelf_of(request).model(request):
        return model
    raise FitlineError(_("There is no model yet. Start the server as 'fitline serve MODEL'."))


def _options(request: Request) -> dict[str, Any]:
    options: dict[str, Any] = dict(request.query_params)
    for name in ("lang", "work", "model"):  # the guard and the shelf have used them
        options.pop(name, None)
    for name in options.keys() - PARAMETERS.keys():
        raise FitlineError(
            _("There is no option {name!r}. {hint}").format(
                name=name, hint=suggestion(name, PARAMETERS)
            )
        )
    if "level" in options:
        options["level"] = number("level", options["level"])
    return options


def _json(data: Any) -> Response:
    return Response(msgspec.json.encode(data), media_type="application/json")


def _input(feature: Feature) -> dict[str, Any]:
    ends = {"low": feature.low, "high": feature.high}
    if feature.column.kind == "date":
        return {"kind": "date"} | {end: feature.text(value) for end, value in ends.items()}
    found = {"kind": feature.column.kind, "unit": feature.column.unit, "levels": feature.levels}
    return found | ends


def _description(served: Model | None) -> dict[str, Any]:
    """The route reads its own query and body, for speed, so FastAPI cannot work those out."""
    cell = {"type": ["number", "string", "boolean", "null"]}
    names = list(served.features if served else ())
    row = {"type": "object", "properties": dict.fromkeys(names, cell), "required": names}
    one_or_many = {"oneOf": [row, {"type": "array", "items": row}]}
    return {
        "parameters": [{"name": n, "in": "query", "schema": s} for n, s in PARAMETERS.items()],
        "requestBody": {"required": True, "content": {"application/json": {"schema": one_or_many}}},
    }
