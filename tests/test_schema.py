"""What each column means: the same in any order of rows, and as the user declares. Simulated."""

import json
import os
import signal
import subprocess
import sys
import time
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitline
from fitline import FitlineError

ROWS = 3000


@pytest.fixture
def small_sample(monkeypatch):
    """A table of 3,000 rows is then a large one, read in many runs."""
    monkeypatch.setattr("fitline.io.sampling.SAMPLE_ROWS", 500)
    monkeypatch.setattr("fitline.io.sources.records.BLOCK", 1 << 13)


def sales(count=ROWS):
    random = np.random.default_rng(0)
    area, age = random.uniform(40, 200, count).round(1), random.integers(0, 60, count)
    price = (100 + 2 * area - age + random.normal(0, 20, count)).round(1)
    return random, pd.DataFrame({"area": area, "age": age, "price": price})


def same(first, second):
    assert first.terms == second.terms
    np.testing.assert_allclose(first.coef, second.coef, rtol=1e-7)


def late(first, rest):
    return np.where(np.arange(ROWS) < 1000, first, rest)


def sorted_table(case):
    """A table whose first third misleads, with the kind and the role of its column `k`."""
    random, table = sales()
    towns = np.array([f"town {chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(600)])
    k, kind, role = {
        "leak": ((table.price / table.area).round(3), "number", "left_out"),
        "letters": (np.repeat(list("12ABC"), ROWS // 5), "category", "feature"),
        "words": (late("ask", random.integers(0, 900, ROWS).astype(str)), "number", "feature"),
        "repeats": (np.tile(towns, 5), "category", "feature"),
        "twin": (late(table.area, random.uniform(9, 90, ROWS).round(1)), "number", "feature"),
        "code": (np.r_[table.age[1:] % 7, 9999], "number", "feature"),
    }[case]
    if case == "leak":
        table.loc[:1000, "price"] = np.nan
    return table.assign(k=[f"{a} m2" for a in k] if case == "twin" else k), kind, role


@pytest.mark.parametrize("case", ["leak", "letters", "words", "repeats", "twin", "code"])
def test_the_order_of_the_rows_is_no_matter(case, small_sample, tmp_path):
    table, kind, role = sorted_table(case)
    table.to_csv(tmp_path / "sorted.csv", index=False)
    table.sample(frac=1, random_state=1).to_csv(tmp_path / "shuffled.csv", index=False)
    first, second = (fitline.fit(tmp_path / f"{n}.csv", "price") for n in ("sorted", "shuffled"))
    assert (first.schema["k"].kind, first.schema["k"].role) == (kind, role)
    assert first.schema == second.schema == fitline.inspect(tmp_path / "sorted.csv").schema
    same(first, second)
    same(first, fitline.fit(table, "price"))


@pytest.mark.parametrize("case", ["leak", "letters"])
def test_dask_settles_the_same_schema(case, small_sample):
    frames = pytest.importorskip("dask.dataframe")
    table = sorted_table(case)[0]
    local, remote = fitline.fit(table, "price"), fitline.fit(frames.from_pandas(table, 4), "price")
    assert local.schema == remote.schema
    same(local, remote)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_thousands_point_that_comes_late(separator, small_sample, tmp_path):
    _random, table = sales()
    plot = np.r_[np.arange(2000) % 900, 1000 + np.arange(900), 10**6 + np.arange(100)]
    table = table.round().astype(int).assign(plot=plot)
    spelled = table.assign(plot=[f"{size:,}".replace(",", ".") for size in plot])
    spelled.to_csv(tmp_path / "sales.csv", index=False, sep=separator)
    same(fitline.fit(tmp_path / "sales.csv", "price"), fitline.fit(table, "price"))


def test_only_a_wrong_guess_costs_a_pass(monkeypatch, tmp_path):
    random, table = sales()
    table = table.assign(id=range(ROWS), town=random.choice(["east", "west"], ROWS))
    table.to_csv(tmp_path / "clean.csv", index=False)
    sorted_table("code")[0].to_csv(tmp_path / "late.csv", index=False)

    def passes(name):
        shares = []
        fitline.fit(tmp_path / name, "price", missing="drop", progress=shares.append)
        return shares.count(1.0)

    unguessed = passes("clean.csv")
    monkeypatch.setattr("fitline.io.sampling.SAMPLE_ROWS", 500)
    assert (passes("clean.csv"), passes("late.csv")) == (unguessed, unguessed + 1)


def test_the_order_of_the_files_is_no_matter(tmp_path):
    random, table = sales(300)
    level = np.r_[range(8), random.integers(0, 8, 292)]
    table = table.assign(town=np.array(list("abcdefgh"))[level], price=table.price + 40 * level)
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    table[:8].to_csv(paths[0])
    table[8:].reset_index(drop=True).to_csv(paths[1], sep=";", decimal=",")
    for order in (paths, paths[::-1]):
        same(fitline.fit(order, "price"), fitline.fit(table, "price"))


@pytest.mark.parametrize("options", [{}, {"method": "ridge", "alpha": 2}, {"weights": "w"}])
def test_a_constant_column_counts_once_it_varies(homes, options, tmp_path):
    later = homes.index >= 200
    homes.insert(1, "year", np.where(later, 2021 + homes.index % 2, 2020))
    homes.insert(0, "region", np.where(later & (homes.index % 3 > 0), "South", "North"))
    homes = homes.assign(near=homes.age + 1e-5 * homes.w**2, country="UK")
    homes.price += 30 * homes.year + 50 * (homes.region == "South")
    fitline.fit(homes[:200], "price", **options).save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    updated = model.update(homes[200:].drop(columns="country"))
    whole = fitline.fit(homes, "price", **options)
    assert (updated.terms, updated.left_out) == (whole.terms, whole.left_out)
    np.testing.assert_allclose(updated.predict(homes), whole.predict(homes), rtol=1e-9)
    assert model.update(homes[:50]).left_out == model.left_out


def test_a_constant_column_counts_beside_gaps(homes):
    homes = homes.assign(year=2020 + homes.index // 300, age=homes.age.mask(homes.index % 9 == 0))
    homes.price += 80 * homes.year
    updated = fitline.fit(homes[:300], "price").update(homes[300:])
    assert updated.to_dict()["coefficients"]["year"] == pytest.approx(80, abs=5)
    assert np.isfinite(updated.predict(homes.assign(year=np.nan))).all()


def test_roles_are_saved(homes, tmp_path):
    homes = homes.assign(listing_id=10**9 + np.arange(400), city="Bath")
    fitline.fit(homes, "price", weights="w", cluster_by="agent").save(tmp_path / "model.json")
    schema = fitline.load(tmp_path / "model.json").schema
    assert {name: (schema[name].role, schema[name].reason) for name in schema} == {
        **dict.fromkeys(["area", "age", "district"], ("feature", "suitable")),
        "agent": ("cluster", "named"),
        "w": ("weight", "named"),
        "price": ("target", "named"),
        "listing_id": ("identifier", "identifier"),
        "city": ("left_out", "constant"),
    }
    assert fitline.fit(homes, formula="price ~ area").schema["age"].reason == "unused"
    assert fitline.fit([1, 2, 4], [2, 3, 9]).schema.named("feature") == ["x1"]


@pytest.mark.parametrize("dtype", ["int64", "Int64", "object", "str"])
def test_long_whole_numbers_stay_apart(dtype):
    random, table = sales(200)
    short = pd.Series(random.integers(0, 20, 200))
    plain, long = table.assign(k=short), table.assign(k=(short + 2 * 10**17).astype(dtype))
    for options in ({"formula": "price ~ C(k)"}, {"formula": "price ~ area", "cluster_by": "k"}):
        errors = [fitline.fit(data, **options).inference.std_errors for data in (plain, long)]
        np.testing.assert_allclose(*errors)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_categorical_keeps_its_case_and_order(library):
    levels, cells = ["aa", "NA", "Aa", "AA"], ["AA", "Aa", "aa", "AA", "NA"] * 6
    effect = {"aa": 1.0, "NA": 2.0, "Aa": 4.0, "AA": 8.0}
    genes = (
        pd.Categorical(cells, levels) if library is pd else pl.Series(cells, dtype=pl.Enum(levels))
    )
    model = fitline.fit(library.DataFrame({"g": genes, "y": [effect[g] for g in cells]}), "y")
    assert model.predict({"g": "Aa"}) == pytest.approx(4)
    assert model.terms == ["g[NA]", "g[Aa]", "g[AA]"]
    np.testing.assert_allclose(model.coef, [1, 3, 7])


def test_merged_spellings_are_reported():
    _random, table = sales(60)
    model = fitline.fit(table.assign(town=["EAST", "east", *["East", "West"] * 29]), "price")
    assert {*model.features["town"].levels} == {"East", "West"}
    assert "count as one in: town" in str(model)


def test_dates_work_alike_however_a_frame_holds_them():
    _random, table = sales(60)
    days = pd.date_range("2024-01-01", periods=60, freq="MS")
    expected = fitline.fit(table.assign(date=days), "price")
    zoned = table.assign(date=days.tz_localize("Asia/Shanghai"))
    periods = days.to_period("M")
    for data in (table.set_index(days), table.set_index(periods), table.assign(date=periods)):
        same(fitline.fit(data, "price"), expected)
    for data in (zoned, pl.from_pandas(zoned), zoned.astype({"date": object})):
        assert fitline.inspect(data).to_dict()["columns"]["date"]["min"] == "2024-01-01"
    x = table.set_index(days)
    assert fitline.fit(x[["area"]], x.price).terms == ["area"]


def test_timedeltas_are_days():
    _random, table = sales(60)
    for waits in (
        pd.to_timedelta(table.age, "D"),
        pd.Series([timedelta(n) for n in table.age.tolist()], dtype=object),
    ):
        same(fitline.fit(table.assign(age=waits), "price"), fitline.fit(table, "price"))


def test_a_stored_index_is_no_feature(tmp_path):
    _random, table = sales(100)
    ranked = table.sort_values("price", ignore_index=True).sample(frac=1, random_state=0)
    for frame in (ranked, ranked.rename_axis("rank")):
        frame.to_parquet(tmp_path / "sales.parquet")
        same(fitline.fit(tmp_path / "sales.parquet", "price"), fitline.fit(table, "price"))
    assert "rank" in fitline.fit(tmp_path / "sales.parquet", formula="price ~ rank").terms


def test_partition_folders_hold_columns(tmp_path):
    random, table = sales(200)
    table = table.assign(
        city=random.choice(["a/b", "c d"], 200), year=random.integers(2020, 2023, 200)
    )
    table.to_parquet(tmp_path / "sales", partition_cols=["city", "year"], index=False)
    for data in (tmp_path / "sales", tmp_path / "sales/**/*.parquet"):
        same(fitline.fit(data, "price"), fitline.fit(table, "price"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_ctrl_c_stops_a_read_from_a_stalled_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "import fitline; fitline.fit(sys.argv[1], 'y')"
    )
    child = subprocess.Popen([sys.executable, "-c", script, pipe], stderr=subprocess.PIPE)
    with child, pipe.open("w"):  # which opens once the child reads
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]


@pytest.mark.parametrize("codes", [[-999], [99999], [-9999, 999], [-99, -98]])
def test_codes_for_missing_are_gaps(codes, tmp_path):
    _random, table = sales(200)
    gaps = table.assign(age=table.age.mask(table.index < 20))
    coded = table.assign(age=np.r_[np.resize(codes, 20), table.age[20:]])
    fitline.fit(coded, "price").save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    same(model, fitline.fit(gaps, "price"))
    assert f"{codes[0]}" in str(model)
    assert model.predict({"area": 90, "age": codes[0]}) == model.predict({"area": 90, "age": None})
    assert fitline.fit(coded, "price", types={"age": "number"}).schema["age"].missing_codes == ()


def test_honest_extremes_are_no_codes():
    random, table = sales(200)
    columns = {
        "old": np.r_[99, 99, random.integers(0, 70, 198)],
        "tail": np.r_[250_000, random.pareto(1, 199).round()],
        "capped": np.minimum(random.lognormal(8, 1.5, 200).round(), 99999),
        "plan": random.choice([9, 19, 49, 999], 200),
        "floor": random.integers(-1, 9, 200),
        "switch": random.choice([0, 99], 200),
        "profit": np.r_[-999, random.normal(0, 300, 199).round().clip(-900)],
    }
    schema = fitline.inspect(table.assign(**columns)).schema
    assert not any(schema[name].missing_codes for name in schema)


def test_types_and_where(homes, cli, tmp_path):
    homes = homes.assign(age=homes.age.round() % 3)
    kept = homes[(homes.area > 100) & (homes.district != "west")]
    homes.to_csv(data := tmp_path / "homes.csv", index=False)
    done = cli(
        *("fit", data, "--target", "price", "--features", "area,age", "--json"),
        *("--types", "age=category", "--where", "area > 100 and district != 'West'"),
        *("-o", tmp_path / "model.json"),
    )
    record, model = json.loads(done.stdout), fitline.load(tmp_path / "model.json")
    assert (record["rows_read"], record["rows_used"]) == (400, len(kept))
    assert record["r2"] == pytest.approx(fitline.fit(kept, formula="price ~ area + C(age)").r2)
    assert model.update(homes).account.rows_used == 2 * len(kept)
    assert fitline.evaluate(model, data).account.rows_used == len(kept)
    assert np.isfinite(model.predict(data)).sum() == 400


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"types": {"aera": "number"}}, "Did you mean 'area'"),
        ({"types": {"area": "float"}}, "number, category, date, text"),
        ({"types": "area=number"}, "is written as in"),
        ({"where": "area > 1e9"}, "condition"),
        ({"where": "__import__('os') == 1"}, "no function"),
    ],
)
def test_declarations_that_cannot_hold(homes, options, words):
    with pytest.raises(FitlineError, match=words):
        fitline.fit(homes, "price", **options)


def test_inspect_shows_how_a_file_was_read(tmp_path):
    rows = "".join(f"{13 + n}/02/2024;{n},5;{n + 1}.250\n" for n in range(9))
    (tmp_path / "a.csv").write_text("Sales\nday;area;price\n" + rows)
    found = fitline.inspect(tmp_path / "a.csv", where="area > 1")
    assert found.to_dict()["reading"] == {
        "encoding": "utf-8", "separator": ";", "decimal": ",", "date_order": "dmy", "header_row": 2
    }  # fmt: skip
    assert found.first_rows[0] == {"day": "2024-02-14", "area": 1.5, "price": 2250}
    assert "separator ';'" in str(found)
    assert "9 read, 8 used" in str(found)


CELLS = [
    st.integers(0, 3),
    st.integers(-(2**63), 2**64),
    st.floats(allow_nan=True, allow_infinity=True),
    st.sampled_from([0, 0, 1, 12.5, -999, 1e6, None]),
    st.sampled_from(["a", "A", "b", "", "NA", "1,5", "3室2厅", "12%", "2024-01-31", None]),
    st.dates(),
    st.booleans(),
]
NAMES = ["y", "price", "area", "id", "no", "log y", "unit price", "date", "zip", "fee", ""]


@st.composite
def tables(draw):
    count = draw(st.integers(1, 30))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=6, unique=True))
    kinds = {name: draw(st.sampled_from(CELLS)) for name in names}
    columns = {n: draw(st.lists(kind, min_size=count, max_size=count)) for n, kind in kinds.items()}
    return columns, names[0] or "column1"


@given(tables())
def test_any_small_table_has_one_schema_in_either_order(table):
    def schema(step):
        try:
            return fitline.inspect({n: c[::step] for n, c in table[0].items()}, table[1]).schema
        except FitlineError:
            return None

    assert schema(1) == schema(-1)


@pytest.mark.filterwarnings("ignore:(overflow|invalid value):RuntimeWarning")  # squares of 1e300
@given(tables())
def test_any_small_table_gives_a_model_or_a_message(table):
    try:
        model = fitline.fit(*table)
    except FitlineError as error:
        assert str(error)
    else:
        assert np.isfinite(model.coef).all()
        assert model.target in str(model)


def test_repeats_are_counted_while_the_sample_is_drawn(tmp_path, small_sample):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "rooms": random.integers(0, 4, ROWS),
            "area": random.choice(["50 m2", "50.0 m2", "75 m2", "90 m2"], ROWS),
            "town": random.choice(["Old", "New", "7", None], ROWS, p=[0.6, 0.398, 0.001, 0.001]),
            "price": random.integers(100, 200, ROWS),
        }
    )
    table.to_csv(tmp_path / "sales.csv", index_label="id")
    repeats = table.replace("50.0 m2", "50 m2").duplicated().sum()
    assert fitline.fit(tmp_path / "sales.csv", "price").account.repeats == repeats > 100


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "+08:00"])
def test_a_zoned_time_keeps_its_day(zone, tmp_path):
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=3, tz=zone)})
    frame.to_csv(tmp_path / "days.csv", index=False)
    frame.to_parquet(tmp_path / "days.parquet")
    for data in (frame, {"day": list(frame.day)}, tmp_path / "days.csv", tmp_path / "days.parquet"):
        assert fitline.inspect(data).to_dict()["columns"]["day"]["min"] == "2020-01-01"


@pytest.mark.parametrize("frequency", ["M", "Q", "Q-MAR", "Y-JUN", "W", "W-TUE", "D", "h"])
def test_periods_in_parquet_are_their_first_days(frequency, tmp_path):
    periods = pd.period_range("1969-11-05", periods=9, freq=frequency)
    pd.DataFrame({"p": periods.insert(3, pd.NaT)}).to_parquet(tmp_path / "periods.parquet")
    found = fitline.inspect(tmp_path / "periods.parquet").to_dict()["columns"]["p"]
    ends = [str(day.date()) for day in periods.start_time[[0, -1]]]
    assert [found["min"], found["max"], found["missing"]] == [*ends, 1]


def test_a_rate_worked_out_from_the_target_goes_and_the_cost_stays():
    random = np.random.default_rng(0)
    cost = random.uniform(100, 9000, 60).round(2)
    clicks = (cost * random.uniform(0.5, 2, 60)).round()
    table = {"Cost": cost, "Avg. CPC": (cost / clicks).round(2), "Clicks": clicks}
    assert fitline.fit(table, "Clicks").terms == ["Cost"]


def test_keys_and_addresses_are_no_measurements():
    random = np.random.default_rng(0)
    table = {
        "unitid": np.repeat(random.integers(100_000, 200_000, 10), 8),
        "address": [f"{n} {'EOAPB'[n % 5]}. Street" for n in random.integers(0, 100, 80)],
        "y": random.normal(size=80),
    }
    schema = fitline.inspect(table, "y").schema
    assert (schema["unitid"].kind, schema["address"].role) == ("category", "identifier")


def test_a_declared_code_in_an_array_is_a_gap():
    random = np.random.default_rng(0)
    x = random.uniform(20, 90, (200, 2)).round()
    y = x @ [2, 1] + random.normal(size=200)
    gaps = x.copy()
    x[:8, 0], gaps[:8, 0] = -999, np.nan
    model, expected = fitline.fit(x, y, missing_codes={"x1": [-999]}), fitline.fit(gaps, y)
    np.testing.assert_allclose(model.coef, expected.coef)
    np.testing.assert_allclose(model.predict(x), expected.predict(gaps))
    plain = np.polyfit(x[:, 0], y, 1)[0]
    assert fitline.fit(x[:, 0], y).coef[0] == pytest.approx(plain)


def test_files_with_different_columns_give_one_model_in_either_order(homes, tmp_path):
    paths = [tmp_path / "all.csv", tmp_path / "fewer.csv"]
    homes[:40].to_csv(paths[0], index=False)
    homes[40:].drop(columns="age").to_csv(paths[1], index=False)
    expected = fitline.fit(homes.drop(columns="age"), "price")
    for order in (paths, paths[::-1]):
        model = fitline.fit(order, "price")
        np.testing.assert_allclose(model.coef, expected.coef)
        assert "some of the files lack were not read: age." in str(model)
        with pytest.raises(FitlineError, match=r"fewer\.csv has no column 'age'"):
            fitline.fit(order, "price", features=["area", "age"])


def test_a_condition_that_no_row_meets_is_named_as_the_cause(homes):
    with pytest.raises(fitline.FitlineError, match=r"No row is left .* Change where="):
        fitline.fit(homes, "price", where="area > 1e9")


def test_of_a_count_and_the_price_for_each_the_price_is_the_leak(homes):
    rooms = np.random.default_rng(0).integers(1, 6, len(homes))
    table = homes[["age", "price"]].assign(rooms=rooms, each=(homes.price / rooms).round(2))
    assert [column.name for column in fitline.fit(table, "price").left_out] == ["each"]
