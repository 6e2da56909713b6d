import numpy as np
import pandas as pd
import pytest
from scipy.integrate import dblquad

from finefield.examples import functions


@pytest.mark.parametrize("name", ["perdikaris", "park"])
def test_two_level_functions_match_the_reference_runs(shared, name):
    runs = pd.read_csv(shared / "benchmarks" / "scalar" / f"{name}_train.csv")
    for level, rows in runs.groupby("level"):
        values = getattr(functions, name)(rows.filter(regex=r"^x").to_numpy(), level - 1)
        assert values == pytest.approx(rows["y"].to_numpy(), rel=1e-5, abs=1e-5)


def test_the_cubes_edges_are_defined():
    assert functions.park(np.array([0, 1, 0, 1]), 1) == pytest.approx(0.5 + 3 * np.e)
    assert functions.currin(np.array([[0, 0], [1, 0.5]])) == pytest.approx([3, (1 - 1 / np.e) * 6352 / 624])


def test_poisson_integral_matches_quadrature():
    exact = dblquad(lambda z1, z2: np.exp(0.6 * z1) * np.sin(np.pi * z1) * np.sin(np.pi * z2), 0, 1, 0, 1)[0]
    assert functions.poisson(np.array([[0.8]])) == pytest.approx(exact)


@pytest.mark.parametrize(("name", "inputs", "order"), [("currin", 2, 1), ("poisson", 1, 2)])
def test_levels_converge_at_the_stated_order(name, inputs, order):
    x = np.random.default_rng(0).random((20, inputs))
    exact = getattr(functions, name)(x)
    errors = [np.linalg.norm(getattr(functions, f"{name}_level")(x, level) - exact) for level in range(4)]
    assert -np.diff(np.log2(errors)) == pytest.approx(order, abs=0.1)
