"""Public files as their solvers wrote them, against counts and values found without these readers."""

import numpy as np
import pytest

from finefield.io.formats import read
from tests.formats.lookalikes import named


@pytest.fixture
def sample(shared):
    return lambda number: read(next((shared / "formats" / "samples").glob(f"{number:02}_*")))


CORNER, PROBE = (0.5, -0.5, 0.5), (0, -0.2796577777777778)
# Sample, (points, solutions, fields), field, unit, point, parameters, value.
FIELDS = [
    (1, (8, 40, 1), "pabe.p_t", "Pa", CORNER, {"freq": 500, "theta": 3.1416, "phi": 4.7124},
     -1.653862583243006e-4 - 0.003880522404682432j),
    (2, (8, 8, 1), "pabe.p_t", "Pa", CORNER, {"freq": 500, "theta": 2.3562, "phi": 4.7124},
     -1.6519703918208651e-4 - 0.0038800995996108906j),
    (4, (6, 3, 1), "pelw.p_t", "Pa", PROBE, {"freq": 30000, "theta0": 20},
     6.129120049767814e-4 - 0.0024787161312815726j),
    (5, (6, 1, 1), "pelw.Lp", "dB", PROBE, {"freq": 10000, "theta0": 0}, 64.46080221654015),
    (6, (4, 2, 1), "1e-3[m/s]*(1e3)", "m/s", (0.004999999999999999, -0.005000000000000001), {"freq": 500}, 1),
    (8, (100, 22, 1), "u", "", (4.1783,), {"t": 1, "offset": 1.5708}, 0.81273),
    (9, (10201, 1, 3), "u", "", (0.5, 0.520033239867327), {"Re": 100}, -0.0901987201443596),
    (10, (1330, 1, 19), "Conc6", "1/(m^2*s)", (0.5750000000000001, 3.9800000000000004), {"lambda": 1},
     2.711887949363998e-4),
    (17, (1, 1, 5), "v_0", "V", (0, 0, -15.500000000000004), {}, -0.001637016299383725),
    (18, (504, 45, 1), "Temperature", "", (5.699051, 5.989013, 0), {"t": 44.1}, 30.619341859716723),
    (19, (2392, 1, 4), "wall-shear", "", (1.967710300e-10, 4.999999888e-03, 9.000000358e-02), {}, 19.04199791),
    (21, (258, 1, 3), "U_y", "", (0.293383, 0.0509413, 0.0146), {}, 0.43625),
    (22, (100, 1, 1), "T", "", (0.534,), {}, 348.217),
    (23, (1001, 1, 20), "U:0", "", (0.1, 0.0526, 0), {}, 9.2056),
    (24, (441, 1, 3), "P", "", (0.5, 0.5), {}, -48.4078),
]  # fmt: skip
TABLES = [
    (12, (126, 5), 0, "Displacement field, Z component, Point: 22", "µm", 7.614372955570074),
    (14, (54, 4), -1, "e", "", 0.0017782794100389228),
    (15, (2000, 41), 0, "charge.t1", "s", 41.8235294),
    (20, (569, 12), -1, "Total Deformation Reported Frequency", "Hz", 264.33639354528265),
    (25, (27, 4), -1, "omega_max", "", 2199.865245460769),
]


@pytest.mark.parametrize(("number", "counts", "name", "unit", "point", "parameters", "value"), FIELDS)
def test_fields(sample, number, counts, name, unit, point, parameters, value):
    (data,) = sample(number).point_data
    assert (data.size, data.solutions, len(data.fields)) == counts
    assert [column.name for column in data.parameters] == list(parameters)
    (solution,) = [i for i in range(data.solutions) if all(c.values[i] == parameters[c.name] for c in data.parameters)]
    nearest = np.linalg.norm(data.points[:, : len(point)] - point, axis=1).argmin()
    field = named(data.fields)[name]
    assert (field.unit, field.values[solution, nearest]) == (unit, value)


@pytest.mark.parametrize(("number", "shape", "row", "name", "unit", "value"), TABLES)
def test_tables(sample, number, shape, row, name, unit, value):
    (table,) = sample(number).tables
    column = named(table.columns)[name]
    assert ((len(table), len(table.columns)), column.unit, column.values[row]) == (shape, unit, value)


def test_gaps(sample):
    level = sample(5).point_data[0].fields[0].values
    assert (np.isneginf(level).sum(), np.isnan(level).sum()) == (2, 1)
    assert [np.isnan(field.values).sum() for field in sample(10).point_data[0].fields] == [0] + [953] * 4 + [0] * 14
    assert sample(12).tables[0].frame().isna().sum().tolist() == [0, 0, 0, 53, 0]


def test_cells_and_notes(sample):
    mesh = sample(16)
    assert [len(sample(number).point_data[0].cells) for number in (16, 18, 24)] == [4742, 911, 800]
    assert (mesh.point_data[0].size, mesh.point_data[0].cells[0].tolist()) == (2520, [0, 1, 2])
    assert "no results" in mesh.notes[0]
    assert "82 outdated" in sample(20).notes[0]
    assert sample(25).tables[0].columns[0].role == "ignored"
