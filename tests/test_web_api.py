"""The JSON API."""

import json

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline.web.app import create_app

HOUSES = fitline.examples_folder() / "houses.csv"


@pytest.fixture(scope="module")
def model():
    return fitline.fit(HOUSES, "price")


@pytest.fixture(scope="module")
def served(model):
    with TestClient(create_app(model, lang="en"), base_url="http://localhost") as opened:
        yield opened


cells = st.none() | st.floats(-1e6, 1e6) | st.integers(0, 500)


@settings(max_examples=25)
@given(st.lists(st.fixed_dictionaries({"area": cells, "rooms": cells}), min_size=1, max_size=4))
def test_the_api_s_figures_are_the_library_s(served, model, rows):
    one, many = (served.post("/api/predict?level=0.9", json=b).json() for b in (rows[0], rows))
    assert [one] == model.predict_interval(rows[0], 0.9).to_list()
    assert many == model.predict_interval(rows, 0.9).to_list()


def test_a_list_may_mix_numbers_and_text_and_flags_what_it_cannot_read(served):
    rows = [{"area": 120, "rooms": 4}, {"area": "120", "rooms": "4"}, {"area": "?!", "rooms": 2}]
    first, second, third = served.post("/api/predict", json=rows).json()
    assert first == second
    assert round(first["prediction"], 2) == 133.48
    assert third["flags"] == ["unreadable:area"]
    assert served.post("/api/predict", json=[]).json() == []


@pytest.mark.parametrize(
    ("query", "body", "message"),
    [
        ("", '{"area": 120}', "No value was given for rooms"),
        ("", '{"aera": 120, "rooms": 2}', "Did you mean 'area'?"),
        ("", '[{"area": 120}]', "has no column 'rooms'"),
        ("", "[{}]", ""),
        ("", '{"area": [1, 2], "rooms": 2}', "send a list"),
        ("?decimal=.", '{"area": 1, "rooms": 2}', '"decimal" is for a list'),
        ("", "area=120", "Send a JSON object"),
        ("", json.dumps(str(HOUSES)), "Send a JSON object"),
        ("", json.dumps([str(HOUSES)]), "Send a JSON object"),
        ("?level=95", '{"area": 1, "rooms": 2}', "between 0 and 1"),
        ("?level=high", '{"area": 1, "rooms": 2}', "\"level\" needs a finite number, not 'high'"),
        ("?levle=0.9", '{"area": 1, "rooms": 2}', "Did you mean 'level'?"),
    ],
)
def test_the_api_says_what_is_wrong(served, query, body, message):
    answer = served.post(f"/api/predict{query}", content=body)
    assert answer.status_code == 400
    assert message in answer.json()["error"]


def test_the_api_describes_itself_and_the_served_model(served):
    paths = served.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/api/health", "/api/model", "/api/predict"}
    body = paths["/api/predict"]["post"]["requestBody"]["content"]["application/json"]
    assert body["schema"]["oneOf"][0]["required"] == ["area", "rooms"]
    rooms = served.get("/api/model").json()["inputs"]["rooms"]
    assert (rooms["low"], rooms["high"]) == (1, 3)
    assert served.get("/").url.path == "/value"


def test_a_number_is_a_number_whatever_the_other_rows_hold(served, model):
    rows = [{"area": area, "rooms": 2} for area in (61.125, "61,5", "70,25")]
    found = [row["prediction"] for row in served.post("/api/predict", json=rows).json()]
    assert found == pytest.approx(model.predict(np.array([[61.125, 2], [61.5, 2], [70.25, 2]])))


def test_nested_values_that_the_model_does_not_use_are_passed_over(served):
    row = {"area": 120, "rooms": 4, "owner": {"name": "x"}, "photos": [1, [2]]}
    (many,), one = (served.post("/api/predict", json=body).json() for body in ([row], row))
    assert round(many["prediction"], 2) == round(one["prediction"], 2) == 133.48


def test_a_cure_is_worded_as_json_and_comes_as_data(served):
    answer = served.post("/api/predict", json={"area": 120}).json()
    assert 'as "rooms": null if it is not known' in answer["error"]
    assert answer["options"] == [{"name": "rooms", "value": None}]


def test_an_option_settles_text_that_reads_two_ways(served, model):
    rows = [{"area": "1,250", "rooms": 2}]
    for mark, area in ((",", 1.25), (".", 1250)):
        (found,) = served.post("/api/predict", params={"decimal": mark}, json=rows).json()
        assert found["prediction"] == pytest.approx(model.predict(np.array([area, 2]))[0])
