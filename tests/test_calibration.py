"""A quick, seeded part of benchmarks/calibration.py."""

import runpy
from pathlib import Path

import pytest

BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "calibration.py"))


@pytest.mark.parametrize("condition", BENCHMARK["CONDITIONS"])
@pytest.mark.parametrize("method", ["ols", "ridge"])
def test_intervals_cover_the_rows_concerned(method, condition):
    cell = BENCHMARK["measure"](method, condition, cover_runs=12, effect_runs=0)
    assert cell.concerned == pytest.approx(0.95, abs=0.03)
    assert cell.others is None or cell.others == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("condition", ["gaps", "clusters"])
def test_false_effects_are_rare(condition):
    """With 100 runs, a true rate of 5% passes 99.5% of the time, and one of 25% almost never."""
    cell = BENCHMARK["measure"]("ols", condition, cover_runs=1, effect_runs=100)
    assert cell.false_effects <= 0.11
