"""Files that read well, but that the other runs show to be cut short or in another unit."""

import numpy as np
import pytest

import finefield as ff
from finefield.io.formats import Source
from finefield.io.importing.recipe import Variable

LENGTHS = np.linspace(1, 2, 8).round(3)
GRID = np.array([(x, y) for x in np.linspace(0, 1, 6) for y in np.linspace(0, 1, 7)])


def file(name, header, *columns):
    rows = [",".join(f"{value:.7g}" for value in row) for row in np.column_stack(columns)]
    return Source.of("\n".join([header, *rows, ""]).encode(), name)


def left_out(study):
    return {
        float(run.design[0]): each.reason for run, each in zip(study.runs, study.standings, strict=True) if each.reason
    }


def line(length, count=30):
    return np.linspace(0, length, count)[:, None]


@pytest.mark.parametrize(
    ("points", "kept", "reason"),
    [
        (lambda length: GRID * [length, 1], 40, "the first 40 of 42 points"),
        (lambda length: GRID * [length, 1], 35, "x spans 1.2568, where its inputs imply 1.571"),
        (lambda length: line(length, round(20 * length)), 28, "x spans 1.4139, where its inputs imply 1.571"),
        (lambda length: line(length**3, 30 - (length == 1)), None, ""),
        (lambda length: line(min(length, 1.9)), None, ""),
        (lambda length: GRID[: 35 if length == 1 else None] * [length**2, 1], None, ""),
        (lambda length: line(1000 if length == 1.571 else 1), None, "1,000 times as long"),
    ],
)
def test_a_changing_shape_shows_which_run_is_cut_short(points, kept, reason):
    own = {length: points(length)[: kept if length == 1.571 else None] for length in LENGTHS}
    files = [
        file(f"L={length}.csv", "x,y,T" if p.shape[1] > 1 else "x,T", p, 300 + p[:, -1]) for length, p in own.items()
    ]
    found = left_out(ff.import_study(files, levels=["one"]))
    assert list(found) == [1.571] * bool(reason) and reason in found.get(1.571, "")


def profile(length, header="x,T", metre=1, kelvin=lambda values: values, folder=""):
    return file(f"{folder}L={length}.csv", header, metre * line(1, 5), kelvin(300 + 40 * length * line(1, 5)))


@pytest.fixture(scope="module")
def study():
    return ff.import_study([profile(length, "x (m),T (K)") for length in LENGTHS])


@pytest.mark.parametrize(
    ("written", "name"),
    [({}, ""), ({"metre": 1000}, "x"), ({"kelvin": lambda t: t - 273.15}, "T"), ({"kelvin": lambda t: t / 100}, "T")],
)
def test_runs_with_no_unit_must_fit_those_that_have_one(written, name, study):
    grown = ff.add_runs(study, [profile(length, **written) for length in (1.2, 1.6)], level=0)
    assert {length: why[:15] for length, why in left_out(grown).items()} == (
        dict.fromkeys((1.2, 1.6), f"'{name}' has no unit") if name else {}
    )
    assert len(grown.restore(8).restore(9).levels[0]) == 10


def test_a_cold_run_at_a_far_design_is_believed(study):
    assert not left_out(ff.add_runs(study, profile(0.1, kelvin=lambda t: t - 273.15), level=0))


def test_a_level_in_another_unit_is_refused_until_its_unit_is_stated():
    files = [file("coarse.csv", "L (m),T (K)", LENGTHS, 300 + LENGTHS), file("fine.csv", "L,T", [1, 2], [28, 29])]
    with pytest.raises(ff.FinefieldError, match=r"fine\.csv.*seems not to be in K.*--file-unit 'T=K'"):
        ff.import_study(files, inputs=["L"])
    stated = ff.Recipe(variables=(Variable("output", "T", "T", "K", "K"),))
    assert [len(level) for level in ff.import_study(files, stated, inputs=["L"]).levels] == [8, 2]
    with pytest.raises(ff.FinefieldError, match="'L' has no unit"):
        ff.import_study([files[0], file("fine.csv", "L,T", [1000, 2000], [301, 302])], inputs=["L"])
