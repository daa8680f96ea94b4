"""Lesson 1: value a house by least squares. Pictures go to the working folder."""

from pathlib import Path

import fitline
from fitline import plots

SALES = Path(__file__).with_name("houses.csv")

# One feature: a line.
line = fitline.fit(SALES, "price", features=["area"])
print(f"price = {line.intercept:.4f} + {line.coef[0]:.4f} × area")

areas = [128.15, 45, 141.43, 106.27, 99, 53.84, 85.36, 70]
for area, price in zip(areas, line.predict(areas), strict=True):
    print(f"{area:7.2f} m²  {price:7.2f}")
plots.save(plots.fit(line, SALES, new=areas), "houses_line.png")

# Two features: a plane.
plane = fitline.fit(SALES, "price")
print(f"\n{plane}\n")
print(plane.predict_interval({"area": 120, "rooms": 4}))  # flagged: no sale had 4 rooms
plots.save(plots.surface(plane, SALES), "houses_plane.png")
plots.save(plots.surface(plane, SALES, style="wireframe", elev=10, azim=-60), "houses_wires.png")
