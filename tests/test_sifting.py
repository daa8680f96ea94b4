"""Which columns become features when the user names none. The tables are simulated."""

import numpy as np
import pytest

import fitline


def left_out(columns, target):
    schema = fitline.inspect(columns, target).schema
    features, others = schema.named("feature"), schema.left_out
    assert all(other.name in other.describe() for other in others)
    assert not {target, *(other.name for other in others)} & set(features)
    return {other.name: other.reason for other in others}


@pytest.fixture(params=[16, 400])
def sales(request):
    random, count = np.random.default_rng(request.param), request.param
    area = random.uniform(40, 160, count).round(2)
    price = (area * random.lognormal(1.5, 0.25, count)).round()
    return {"area": area, "rooms": random.integers(1, 5, count), "price": price}


def test_columns_that_only_name_rows(sales):
    count = len(sales["area"])
    extra = {
        "": np.arange(count),
        "listingId": 10**9 + np.random.default_rng(0).permutation(count) * 7,
        "page": [f"https://example.org/{n}" for n in range(count)],
        "title": [f"Flat {chr(0x4E00 + n)} with a view" for n in range(count)],
        "city": ["Bath"] * count,
        "notes": [None] * count,
    }
    assert left_out(extra | sales, "price") == {
        "column1": "row_number",
        "listingId": "identifier",
        "page": "link",
        "title": "text",
        "city": "constant",
        "notes": "empty",
    }


@pytest.mark.parametrize("name", ["单价", "unit_price", "rate", "c7"])
def test_a_unit_price_gives_the_total_away(sales, name):
    rate = (1e4 * sales["price"] / sales["area"]).round()
    assert left_out({name: rate} | sales, "price") == {name: "product"}
    assert left_out(sales | {name: rate}, name) == {"price": "product"}


def test_a_unit_price_is_known_by_its_name_when_the_area_is_absent(sales):
    rate = sales["price"] / sales.pop("area")
    assert left_out(sales | {"price_per_sqft": rate}, "price") == {"price_per_sqft": "unit_price"}


def test_the_target_in_another_form(sales):
    daily = np.random.default_rng(1).uniform(0.9, 0.95, len(sales["price"]))
    copies = {
        "dollars": (sales["price"] * 1e4 / 7.13).round(),
        "price_eur": sales["price"] * daily,
        "log_price": np.log(sales["price"]),
        "price_band": np.where(sales["price"] > np.median(sales["price"]), "high", "low"),
        "deposit": (0.3 * sales["price"]).round(1),
    }
    assert left_out(sales | copies, "price") == dict.fromkeys(copies, "copy")


def test_honest_predictors_stay(sales):
    noise = np.random.default_rng(2).lognormal(0, 0.01, len(sales["price"]))
    strong = {"asking_price": (sales["price"] * noise).round(), "tax": sales["price"] * noise**0.2}
    assert left_out(sales | strong, "price") == {}


@pytest.mark.parametrize("count", [3, 10, 200])
def test_a_learners_table_keeps_its_columns(count):
    a, b = np.arange(1, count + 1), np.random.default_rng(0).permutation(count) * 3 + 1
    assert left_out({"x": a, "y": 2 * a}, "y") == {}
    assert left_out({"no": a, "y": 3.7 * a}, "y") == {}
    assert left_out({"x1": a, "x2": b, "y": 2 * a + 3 * b}, "y") == {}
    assert left_out({"x1": a, "x2": b, "y": 2 * a}, "y") == {}
    assert left_out({"week": a, "spend": b, "sales": 5 + a + b}, "sales") == {}


def test_pieces_replace_their_column_and_a_repeated_measure_goes():
    columns = {
        "户型": ["3室2厅", "2室1厅", "4室2厅", "2室2厅"] * 2,
        "朝向": ["98㎡", "60㎡", "120㎡", "75㎡"] * 2,
        "面积": ["98㎡", "60㎡", "120㎡", "75㎡"] * 2,
        "价格": [300, 210, 520, 260, 330, 190, 480, 250],
    }
    assert left_out(columns, "价格") == {"户型": "split", "朝向": "duplicate"}


def test_a_column_that_varies_only_further_down_is_not_constant(monkeypatch):
    monkeypatch.setattr("fitline.io.sampling.SAMPLE_ROWS", 50)
    y = np.random.default_rng(0).normal(size=200)
    columns = {"city": ["A"] * 150 + ["B"] * 50, "year": [2024] * 200, "w": y**2, "y": y}
    schema = fitline.fit(columns, "y", weights="w").schema
    assert (schema.named("feature"), [c.name for c in schema.left_out]) == (["city"], ["year"])


def listings(count=400):
    random = np.random.default_rng(3)
    area = random.lognormal(4.4, 0.35, count).round(1)
    return random, area, (area * random.lognormal(0.4, 0.2, count)).round()


def test_a_unit_price_that_is_coarse_or_true_of_only_some_rows():
    random, area, price = listings()
    other_area = area * np.where(random.random(400) < 0.6, 1, random.uniform(1.05, 1.3, 400))
    for rate in ((price / area).round(1), (1e4 * price / other_area).round()):
        assert left_out({"area": area, "k": rate, "price": price}, "price") == {"k": "product"}


@pytest.mark.parametrize("name", ["均价", "€/m2", "Quadratmeterpreis", "坪単価", "Valor m2"])
def test_more_names_of_a_unit_price(name):
    _random, area, price = listings()
    columns = {"rooms": area // 28, name: (1e4 * price / area).round(), "価格": price}
    assert left_out(columns, "価格") == {name: "unit_price"}


def test_a_charge_and_an_estates_average_are_honest():
    random, area, _price = listings()
    average = random.choice(random.uniform(2e4, 6e4, 30), 400).round()
    columns = {
        "均价": [f"{rate:.0f}元/平米" for rate in average],
        "物业费": [f"{fee:.1f}元/平米" for fee in random.uniform(1, 4, 400)],
        "last paid": random.integers(100_000, 999_999, 400),
        "总价": (area * average * random.lognormal(0, 0.06, 400) / 1e4).round(),
    }
    assert left_out(columns, "总价") == left_out(columns | {"面积": area}, "总价") == {}


def test_another_currency_with_coarse_rounding_or_daily_rates():
    random, area, price = listings()
    copies = {"c": (price * 1087).round(-4), "USD": price * random.uniform(7.6, 7.9, 400)}
    columns = {"area": area, "price": price} | copies
    assert left_out(columns, "price") == dict.fromkeys(copies, "copy")


def test_an_area_stated_in_two_units_counts_once():
    _random, area, price = listings()
    columns = {"面積": [f"{a}m2（{a * 0.3025:.2f}坪）" for a in area], "価格": price}
    assert left_out(columns, "価格") == {"面積": "split", "面積_坪": "duplicate"}


def given_away(model):
    return [name for name in model.schema if model.schema[name].reason == "giveaway"]


def test_a_log_is_found_by_its_arithmetic(sales):
    price = sales["price"]
    for log in (np.log(price).astype(np.float32), np.log10(price / 1000).round(4), np.log1p(price)):
        assert left_out(sales | {"k": log}, "price") == {"k": "copy"}
        assert left_out(sales | {"k": log}, "k") == {"price": "copy"}


def test_a_fee_or_a_total_goes_if_its_name_agrees_and_is_warned_of_if_not():
    random, area, price = listings()
    columns = {"area": area, "costs": random.uniform(1, 30, 400).round(1), "price": price}
    for name, values in {
        "commission": (5 + 0.025 * price).round(2),
        "stamp duty": np.maximum(0.03 * (price - np.median(price)), 0).round(3),
        "total": price + columns["costs"],
    }.items():
        assert list(left_out(columns | {name: values}, "price")) == [name]
        model = fitline.fit(columns | {"k": values}, "price")
        assert "k" in model.terms
        assert "k" in given_away(model)
        assert model.warnings[0].startswith("The answer is given away by")
        assert not any("not harmed" in warning for warning in model.warnings)


def test_a_named_leak_stays_and_is_warned_of():
    _random, area, price = listings()
    columns = {"area": area, "k": np.log(price), "price": price}
    assert given_away(fitline.fit(columns, formula="price ~ area + k")) == ["k"]
    assert given_away(fitline.fit({"area": area, "k": np.log(price)}, price)) == ["k"]
    assert "given away by x2" in fitline.fit(np.c_[area, price], price).warnings[0]


def test_lessons_and_trends_are_not_warned_of():
    random = np.random.default_rng(4)
    a, b = np.arange(100.0), random.normal(size=100)
    for columns in (
        {"celsius": a, "y": 32 + 1.8 * a},
        {"a": a, "b": b, "y": 2 * a + 3 * b},
        {"dose": a, "b": b, "y": 3 * a + random.normal(size=100)},
        {"year": 1900 + a, "b": b, "y": random.uniform(1, 2, 100).cumsum()},
    ):
        model = fitline.fit(columns, "y")
        assert len(model.terms) == len(columns) - 1
        assert not any("given away" in warning for warning in model.warnings)


def test_zeros_in_the_target_do_not_stop_the_search():
    random = np.random.default_rng(0)
    age, young = random.integers(18, 60, 200), random.integers(0, 2, 200)
    columns = {"age": age, "young": young, "square": age**2, "both": age * young}
    assert left_out(columns | {"y": random.integers(0, 2, 200)}, "y") == {}


def test_an_unnamed_index_with_holes_and_a_link_without_a_scheme(sales):
    count = len(sales["area"])
    index = np.sort(np.random.default_rng(0).choice(3 * count, count, replace=False))
    links = [f"example.org/flat-{n % 4}-rooms-{n}m2-id-{n}/" for n in index]
    assert left_out({"": index, "page": links} | sales, "price") == {
        "column1": "row_number",
        "page": "link",
    }


def test_a_few_rows_typed_in_by_hand_hide_no_leak():
    _random, area, price = listings()
    log = np.log(price).round(4)
    log[:6] += 0.3
    assert left_out({"area": area, "k": log, "price": price}, "price") == {"k": "copy"}


def test_a_difference_of_logs_is_warned_of_though_each_is_rounded():
    random = np.random.default_rng(0)
    cost, pupils = random.normal(15, 1, 300), random.normal(6, 1, 300)
    columns = {"lcost": cost, "lpupils": pupils, "z": random.normal(size=300), "y": cost - pupils}
    model = fitline.fit({name: values.round(4) for name, values in columns.items()}, "y")
    assert given_away(model) == ["lcost", "lpupils"]


def test_flags_that_nearly_always_agree_are_no_copies():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 400)
    near = np.where(np.arange(400) < 8, 1 - y, y)
    columns = {"near": near, "same": y, "z": random.normal(size=400), "y": y}
    assert left_out(columns, "y") == {"same": "copy"}


@pytest.mark.parametrize(("name", "reason"), [("cost", "copy"), ("scenario", None)])
def test_a_word_inside_another_says_nothing(name, reason):
    _random, area, price = listings()
    columns = {"area": area, "fee": (5 + 0.025 * price).round(3), name: price}
    assert left_out(columns, name).get("fee") == reason


def test_a_copy_with_zeros_for_unknown_is_still_a_copy():
    random, area, price = listings()
    copy = np.where(random.random(400) < 0.3, 0, (price / 7.13).round(2))
    assert left_out({"area": area, "k": copy, "price": price}, "price") == {"k": "copy"}
