"""Writes sales_simulated.csv: 600 made-up sales in a made-up town. None of them is real."""

import csv
from datetime import date, timedelta
from pathlib import Path

import numpy as np

COUNT = 600
# Each district's centre, in km north and east of the town hall, and its premium on the log scale.
DISTRICTS = {
    "Old Town": (0.0, 0.0, 0.10),
    "Riverside": (-1.8, 1.6, 0.16),
    "Hillcrest": (2.6, 1.2, 0.05),
    "Millfield": (-1.5, -3.0, -0.12),
    "Northgate": (4.2, -1.8, -0.06),
}
CONDITIONS = {"poor": -0.14, "fair": -0.05, "good": 0.0, "renovated": 0.09}

random = np.random.default_rng(7)
day = np.sort(random.integers(0, 3 * 365, COUNT))
district = random.choice(list(DISTRICTS), COUNT, p=[0.2, 0.17, 0.23, 0.22, 0.18])
north, east, premium = np.transpose([DISTRICTS[name] for name in district])
north, east = random.normal(north, 0.8), random.normal(east, 0.8)
distance = np.hypot(north, east)
area = np.exp(random.normal(4.45 + 0.04 * distance, 0.3)).round()
rooms = random.normal(area / 28, 0.6).round().clip(1, 8)
age = random.gamma(4, 14 / (1 + 0.35 * distance)).round()
condition = random.choice(list(CONDITIONS), COUNT, p=[0.07, 0.25, 0.48, 0.2])
garage = random.random(COUNT) < 0.2 + 0.1 * distance

log_price = (
    np.log(320_000)
    + 0.8 * np.log(area / 95)
    + 0.015 * (rooms - 3)
    + 0.25 * (np.exp(-age / 20) - 0.25)
    + premium
    + 0.35 * (np.exp(-distance / 2.5) - 0.35)
    + np.array([CONDITIONS[name] for name in condition])
    + 0.05 * garage
    + 0.06 * (day / 365 - 1.5)
    + random.normal(0, 0.07, COUNT)
)
columns = {
    "sale_id": [f"S{1001 + row}" for row in range(COUNT)],
    "date": [date(2023, 1, 1) + timedelta(int(days)) for days in day],
    "district": district,
    "latitude": (46 + north / 111.2).round(5),
    "longitude": (-30 + east / 77.2).round(5),  # in the open Atlantic
    "area": area.astype(int),
    "rooms": rooms.astype(int),
    "age": age.astype(int),
    "condition": condition,
    "garage": np.where(garage, "yes", "no"),
    "price": np.exp(log_price).round(-2).astype(int),
}
with Path(__file__).with_name("sales_simulated.csv").open("w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
