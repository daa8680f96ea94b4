"""The JSON API. One row is answered on the event loop, as a thread would cost more than it."""

from typing import Any, get_args

import msgspec
from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fitline.errors import FitlineError, suggestion
from fitline.messages import _
from fitline.model.feature import Feature
from fitline.model.model import Model
from fitline.model.prediction import Interval, Kind
from fitline.web.forms import number
from fitline.web.work import Shelf

Row = dict[str, float | str | bool | None]
_rows = msgspec.json.Decoder(Row | list[Row])
PARAMETERS = {
    "level": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1, "default": 0.95},
    "interval": {"enum": get_args(Interval), "default": "prediction"},
    "kind": {"enum": get_args(Kind), "default": "median"},
    "lang": {"enum": ["en", "zh"]},
}


def api_router(served: Model | None) -> APIRouter:
    router = APIRouter(prefix="/api")
    router.get("/health", status_code=204)(health)
    router.post("/predict", openapi_extra=_description(served))(predict)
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
    if isinstance(rows, dict):
        return _json(model.predict_interval(rows, **options).to_list()[0])
    if not rows:
        return _json([])
    return await run_in_threadpool(lambda: _json(model.predict_interval(rows, **options).to_list()))


def describe(request: Request) -> Response:
    """What `fitline fit --json` prints, and under `inputs` what each feature takes."""
    model = _model(request)
    inputs = {name: _input(feature) for name, feature in model.features.items()}
    return _json(model.to_dict() | {"inputs": inputs})


def _model(request: Request) -> Model:
    shelf: Shelf = request.app.state.shelf
    if fit := shelf.work_for(request).fit:
        return fit.model
    raise FitlineError(_("There is no model yet. Start the server as 'fitline serve MODEL'."))


def _options(request: Request) -> dict[str, Any]:
    options: dict[str, Any] = dict(request.query_params) if request.scope["query_string"] else {}
    for name in options.keys() - PARAMETERS.keys():
        raise FitlineError(
            _("There is no option {name!r}. {hint}").format(
                name=name, hint=suggestion(name, PARAMETERS)
            )
        )
    options.pop("lang", None)  # the guard has used it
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
    """The route reads its own body, for speed, so FastAPI cannot work this out."""

    def one_or_many(schema: dict[str, Any]) -> dict[str, Any]:
        either = {"oneOf": [schema, {"type": "array", "items": schema}]}
        return {"content": {"application/json": {"schema": either}}}

    def record(properties: dict[str, Any]) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties)}

    cell = {"type": ["number", "string", "boolean", "null"]}
    row = record(dict.fromkeys(served.features if served else (), cell))
    figures = {name: {"type": ["number", "null"]} for name in ("prediction", "lower", "upper")}
    answer = record(figures | {"flags": {"type": "array", "items": {"type": "string"}}})
    error = {"application/json": {"schema": record({"error": {"type": "string"}})}}
    return {
        "parameters": [{"name": n, "in": "query", "schema": s} for n, s in PARAMETERS.items()],
        "requestBody": {"required": True, **one_or_many(row | {"additionalProperties": cell})},
        "responses": {
            "200": {"description": "A prediction for each row, in order", **one_or_many(answer)},
            "400": {"description": "What is wrong, and how to mend it", "content": error},
        },
    }
