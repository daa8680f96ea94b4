"""Totals need a sign and arithmetic, and no row of data is taken for one. Simulated data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import read_table

from fitline.io.batch import Batch
from fitline.io.sources import records


def prices_in(path, rows, separator=",", header=("town", "area", "rooms", "price")):
    lines = [separator.join(map(str, row)) for row in [header, *rows]]
    text = "\n".join(lines) + "\n"
    path.write_text(text.replace(".", ",") if separator == ";" else text, encoding="utf-8")
    return Batch.joined(list(read_table(path).batches(["price"]))).numbers["price"].tolist()


def sales(rng, count, town="Old"):
    areas = rng.uniform(40, 160, count).round(1).tolist()
    return [[town, a, int(rng.integers(1, 6)), int(a * rng.uniform(28, 36)) * 100] for a in areas]


def summary(label, rows, of=np.sum, columns=(1, 2, 3)):
    return [label, *(round(of([r[n] for r in rows]), 1) if n in columns else "" for n in (1, 2, 3))]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("totals") / "sales.csv"


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    sizes=st.lists(st.integers(2, 90), min_size=2, max_size=4),
    label=st.sampled_from(["{} Total", "Zwischensumme", "Razem {}", ""]),
    columns=st.sampled_from([(3,), (1, 2, 3)]),
    separator=st.sampled_from(",;"),
    first=st.booleans(),
)
def test_subtotals_and_their_total(path, seed, sizes, label, columns, separator, first):
    rng, rows, data = np.random.default_rng(seed), [], []
    for town, size in zip(["Old", "New", "Bay", "Hill"], sizes, strict=False):
        group = sales(rng, size + 2, town)
        rows += [*group, summary(label.format(town), group, columns=columns)]
        data += group
    rows.append(summary("Wszystko", data, columns=columns))
    way = -1 if first else 1
    assert prices_in(path, rows[::way], separator) == [row[3] for row in data[::way]]


@pytest.mark.parametrize("count", [12, 500])
@pytest.mark.parametrize(
    "closing",
    [
        lambda rows: [summary("Yht", rows)],
        lambda rows: [summary("", rows, np.mean)],
        lambda rows: [summary("Snitt", rows, np.mean), summary("Alla", rows)],
        lambda rows: [summary("", rows), summary("", rows, np.mean), summary("", rows, np.max)],
        lambda rows: [summary("", rows[:5]), summary("", rows[5:]), summary("", rows)],
        lambda rows: [summary("Total: search", rows[:7]), summary("Total: account", rows * 3)],
    ],
)
def test_closing_rows(path, count, closing):
    rows = sales(np.random.default_rng(0), count)
    assert prices_in(path, rows + closing(rows)) == [row[3] for row in rows]


def test_a_group_of_one_and_a_stale_sum_go_with_the_other_subtotals(path):
    rng = np.random.default_rng(1)
    groups = [sales(rng, size, town) for size, town in zip([6, 7, 1, 8, 5], "ABCDE", strict=True)]
    rows = [row for g in groups for row in [*g, summary(f"Razem {g[0][0]}", g)]]
    rows[-7][3] += 5000
    assert prices_in(path, rows) == [row[3] for group in groups for row in group]


def test_totals_of_a_file_that_is_streamed(path, monkeypatch):
    monkeypatch.setattr(records, "BLOCK", 3000)
    rng = np.random.default_rng(2)
    groups = [sales(rng, 70) for _ in range(12)]
    data = [row for group in groups for row in group]
    prices, total = [row[3] for row in data], summary("Razem", data)
    assert prices_in(path, [*data, total]) == prices_in(path, [total, *data]) == prices
    rows = [row for group in groups for row in [*group, summary("Suma", group)]]
    assert prices_in(path, [*rows, total]) == prices


@settings(max_examples=60)
@given(seed=st.integers(0, 2**32), count=st.integers(3, 150), top=st.sampled_from([3, 30, 3000]))
def test_random_rows_with_gaps_are_all_data(path, seed, count, top):
    rng = np.random.default_rng(seed)
    cells = rng.integers(-top // 3, top, (count, 3)).astype(str)
    cells[1:, :2][rng.random((count - 1, 2)) < 0.1] = ""
    assert len(prices_in(path, [["Old", *row] for row in cells])) == count


@pytest.mark.parametrize(
    "rows",
    [
        [["a", 1234 * n, 98.1 * n, 2469 * n] for n in (1, 2, 3)],
        [["a", 1234 * n, 98.1 * n, 2469 * n] for n in range(1, 20)],
        [
            ["a", a, b, 31 + a % 7 + b]
            for a, b in [(150, 1), (250, 1), (150, 3), (250, 3), (200, 2)]
        ],
        [["a", a, 3, 7 * n * n] for n, a in enumerate([61.3, 95.5, 43.9, 70.2, 67.725])],
        [["a", 1, 2, price] for price in (-99999, 51, 99999, -99999, -51, -99999, 17)],
        [["Colgate Total", 61.3, 2, 70], ["Crest", 95.5, 4, 33], ["Total Fresh", 12.1, 1, 80]],
    ],
    ids=[
        "1 + 2 = 3",
        "multiples",
        "a centre point",
        "a gap filled with the mean",
        "codes",
        "names",
    ],
)
def test_coincidences_are_data(path, rows):
    assert len(prices_in(path, rows)) == len(rows)


def test_averages_between_groups_need_no_known_label(path):
    rng = np.random.default_rng(3)
    groups = [sales(rng, 12, town) for town in ("Old", "New", "Bay", "Hill")]
    rows = [row for group in groups for row in [*group, summary("Ø", group, np.mean)]]
    assert prices_in(path, rows) == [row[3] for group in groups for row in group]


def test_a_closing_block_of_statistics(path):
    rows = sales(np.random.default_rng(0), 40)
    block = {"Snitt": np.mean, "Midt": np.median, "Lav": min, "Høy": max, "Antall": len}
    closing = [summary(label, rows, of) for label, of in block.items()]
    assert prices_in(path, rows + closing) == [row[3] for row in rows]


@pytest.mark.parametrize("form", ["{}", "({})"])
def test_a_row_that_numbers_the_columns_is_no_data(path, form):
    rows = sales(np.random.default_rng(0), 20)
    numbers = [form.format(number) for number in (1, 2, 3, 4)]
    assert prices_in(path, [numbers, *rows]) == [row[3] for row in rows]


@pytest.mark.parametrize("label", ["", "Total"])
def test_a_total_both_above_and_below(path, label):
    data = sales(np.random.default_rng(0), 60)
    total = summary(label, data)
    assert prices_in(path, [total, *data, total]) == [row[3] for row in data]


@pytest.mark.parametrize("names", [["a"] * 9, [f"plan {letter}" for letter in "ABCDEFGHI"]])
def test_sizes_that_double_are_data(path, names):
    sizes = [1, 1, 2, 4, 8, 16, 32, 64, 128]
    rows = [[name, size, size, 613 * size] for name, size in zip(names, sizes, strict=True)]
    assert len(prices_in(path, rows)) == 9


def test_a_sum_with_no_sign_is_data(path):
    rows = sales(np.random.default_rng(0), 30)
    assert len(prices_in(path, [*rows, summary("Old", rows)])) == 31


@pytest.mark.parametrize("level", ["average", "total"])
@pytest.mark.parametrize("share", [0.05, 0.3, 0.8])
def test_a_level_among_small_counts_is_data(path, level, share):
    rng = np.random.default_rng(0)
    levels = rng.choice([level, "poor"], 4000, p=[share, 1 - share])
    rows = [[name, *rng.poisson(0.7, 3)] for name in [*levels, "poor", level]]
    assert len(prices_in(path, rows)) == len(rows)


def test_a_label_with_no_arithmetic_is_data(path):
    rows = sales(np.random.default_rng(0), 30) + sales(np.random.default_rng(1), 1, "Total")
    assert len(prices_in(path, rows)) == 31


@pytest.mark.parametrize("row", [["-"] * 4, ["m", "", "", "withheld"], ["Old", "", "", "(sold)"]])
def test_a_first_row_with_no_number_is_no_row_of_units(path, row):
    assert len(prices_in(path, [row, *sales(np.random.default_rng(0), 9)])) == 10


def test_without_guesses_every_row_below_the_header_is_data(path):
    rows, header = sales(np.random.default_rng(0), 30), ["town", "area", "rooms", "price"]
    others = [["", "m²", "", "€"], header, summary("Total", rows), ["Source: deeds", "", "", ""]]
    assert len(prices_in(path, [others[0], *rows, *others[1:]])) == 30
    assert read_table(path, guess=False).count_rows() == 34


def test_labelled_rows_that_repeat_their_neighbours_are_data(path):
    homes = sales(np.random.default_rng(0), 30)
    rows = [
        [kind, area, price, n * price // 9 + 1]
        for _town, area, _rooms, price in homes
        for n, kind in enumerate(["lowest", "average"], 7)
    ]
    assert len(prices_in(path, rows)) == 60


@pytest.mark.parametrize("label", ["Total", ""])
def test_subtotals_in_long_runs_of_a_streamed_file(path, monkeypatch, label):
    monkeypatch.setattr(records, "BLOCK", 15_000)
    rng = np.random.default_rng(4)
    groups = [sales(rng, 50) for _ in range(45)]
    rows = [row for group in groups for row in [*group, summary(label, group)]]
    assert prices_in(path, rows) == [row[3] for group in groups for row in group]
