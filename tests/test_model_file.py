import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from random import Random

import numpy as np
import pytest
import scipy.sparse
from pinning import new_rows
from threadpoolctl import threadpool_info

import fitline

SAVED = Path(__file__).with_name("models")


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "log(price) ~ poly(age, 8) + area * district", "errors": "hc1"},
        {"target": "price", "weights": "w", "cluster_by": "agent", "test_size": 0.2},
        {"target": "price", "method": "lasso"},
        {"target": "price", "method": "gd"},
        {"target": "price", "auto": True},
    ],
    ids=str,
)
def test_a_loaded_model_says_and_predicts_the_same(homes, tmp_path, options):
    homes.loc[3, "area"] = None
    model = fitline.fit(homes, **options)
    model.save(tmp_path / "model.json")
    loaded = fitline.load(tmp_path / "model.json")
    homes.loc[5, "district"] = "moon"
    ours, theirs = loaded.predict_interval(homes), model.predict_interval(homes)
    np.testing.assert_allclose(
        [ours.prediction, ours.lower], [theirs.prediction, theirs.lower], 1e-9
    )
    assert (str(loaded), loaded.coef.tolist(), ours.flags) == (
        str(model),
        model.coef.tolist(),
        theirs.flags,
    )


def test_a_model_of_a_sparse_matrix_loads(tmp_path):
    x = scipy.sparse.random_array((200, 6), density=0.3, rng=0)
    fitline.fit(x, x @ np.arange(6) + 1).save(tmp_path / "model.json")
    np.testing.assert_allclose(
        fitline.load(tmp_path / "model.json").predict(x), x @ np.arange(6) + 1
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: {"intercept": np.nan}, "not finite"),
        (lambda model: {"noise": replace(model.noise, sigma=np.inf)}, "not finite"),
        (lambda model: {"layout_coef": model.coef[:1]}, "would not open"),
        (lambda model: {"noise": replace(model.noise, bias=np.nan)}, "would not open"),
    ],
)
def test_a_model_that_would_not_load_is_not_saved_over_a_sound_one(damage, message, tmp_path):
    model = fitline.load(SAVED / "format-1-houses.json")
    model.save(path := tmp_path / "model.json")
    with pytest.raises(fitline.FitlineError, match=message):
        replace(model, **damage(model)).save(path)
    assert fitline.load(path).intercept == model.intercept


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    rng, sizes = np.random.default_rng(0), []
    for count in (50_000, 400_000):
        fitline.fit({"x": rng.random(count), "y": rng.random(count)}, "y").save(tmp_path / "m.json")
        sizes.append((tmp_path / "m.json").stat().st_size)
    assert sizes[1] < 1.01 * sizes[0]


def test_the_file_shows_no_rows_values_but_the_ends(homes, tmp_path):
    fitline.fit(homes[:20], "price").save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    for name in ("area", "price"):
        shown = [value for value in sorted(homes[name][:20]) if str(value)[:9] in text]
        assert shown == [homes[name][:20].min(), homes[name][:20].max()]


# What each file predicted when it was saved: the value and its interval.
FORMAT_1 = {
    "houses": [133.479625, 82.1155736, 184.843677],
    "robust": [455774.454, 369907.423, 561573.896],
    "lasso": [434876.608, 369823.084, 512026.03],
    "descent": [380035.469, 269174.104, 490896.834],
    "auto": [450906.541, 369604.054, 538545.009],
    "channels": [778.864221, 682.511137, 841.38442],
}


@pytest.mark.parametrize("kind", FORMAT_1)
def test_a_file_of_format_1_opens_whole(kind):
    model = fitline.load(SAVED / f"format-1-{kind}.json")
    row = {"area": 120, "rooms": 4, "age": 12, "district": "Riverside"}
    row |= {"tv": 100, "search": 60, "week": "2023-01-02"}
    (result,) = model.predict_interval({name: row[name] for name in model.features}).to_list()
    assert [result[key] for key in ("prediction", "lower", "upper")] == pytest.approx(
        FORMAT_1[kind]
    )
    assert model.target in str(model)
    assert list(model.to_dict()["coefficients"]) == model.terms


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: text.replace('"coef":[', '"coef":[1,'), "damaged"),
        (lambda text: text.replace('"fitline_format":1', '"fitline_format":4'), "Upgrade fitline"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(change((SAVED / "format-1-houses.json").read_text()))
    with pytest.raises(fitline.FitlineError, match=f"bad.json .*{message}"):
        fitline.load(tmp_path / "bad.json")


def damaged_copies(path, count):
    """The file's text with one field missing, null, or of a wrong type, length or size."""
    random = Random(path.name)
    for _copy in range(count):
        parent, key = (document := json.loads(path.read_bytes())), "model"
        while isinstance(parent[key], dict | list) and parent[key] and random.random() < 0.9:
            parent = parent[key]
            key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        old = parent[key]
        wrong = [old[:-1], old + old[-1:]] if isinstance(old, list) else [-1, 10**6]
        parent[key] = random.choice([new for new in (None, "x", ..., *wrong) if new != old])
        if parent[key] is ...:
            del parent[key]
        yield json.dumps(document)


@pytest.mark.parametrize("old", sorted(SAVED.glob("format-2-*.json")), ids=lambda path: path.stem)
def test_a_file_with_any_one_field_changed_is_refused(old, tmp_path):
    fitline.load(old).save(path := tmp_path / old.name)
    for text in damaged_copies(path, 20):
        (tmp_path / "m.json").write_text(text)
        with pytest.raises(fitline.FitlineError, match="damaged"):
            fitline.load(tmp_path / "m.json")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("format-[12]-*.json")), ids=lambda path: path.stem
)
def test_an_older_file_with_one_field_changed_is_refused_or_works(path, tmp_path):
    rows, refused = new_rows(fitline.load(path)), 0
    for text in damaged_copies(path, 12):
        (tmp_path / "m.json").write_text(text)
        try:
            model = fitline.load(tmp_path / "m.json")
        except fitline.FitlineError:
            refused += 1
            continue
        assert model.target in str(model)
        with suppress(fitline.FitlineError):
            assert len(model.predict_interval(rows)) == len(rows)
            assert model.update(rows[:37]).updated
    assert refused


def test_a_file_that_an_editor_has_only_laid_out_anew_opens(tmp_path):
    model = fitline.load(SAVED / "format-2-formula.json")
    model.save(path := tmp_path / "model.json")
    indented = json.dumps(json.loads(path.read_bytes()), indent=2)
    path.write_text(indented, "utf-8-sig", newline="\r\n")
    assert str(fitline.load(path)) == str(model)


def test_every_field_of_a_model_is_in_one_record(tmp_path):
    fitline.load(SAVED / "format-1-houses.json").save(path := tmp_path / "model.json")
    records = json.loads(path.read_bytes())["model"]
    saved = [name for record in records.values() for name in record]
    assert sorted(saved) == sorted(field.name for field in fields(fitline.Model))


def test_fits_from_several_threads_agree_and_restore_blas():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200_000, 8))
    targets = [x[:, place] + rng.normal(size=len(x)) for place in range(8)]
    alone, before = [fitline.fit(x, y).coef for y in targets], threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda y: fitline.fit(x, y).coef, targets))
    np.testing.assert_allclose(together, alone, atol=1e-13)
    assert threadpool_info() == before


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    path, values = tmp_path / "data.csv", np.random.default_rng(0).random((1000, 2))
    rows = "".join(f"{x},{y}\n" for x, y in values)
    path.write_text("x,y\n" + rows * 100)

    def append(share):
        if share == 1:
            path.write_text("x,y\n" + rows * 101)

    with pytest.raises(fitline.FitlineError, match="changed"):
        fitline.fit(path, "y", errors="hc3", progress=append)
