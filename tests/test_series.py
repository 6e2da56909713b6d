"""Fields over space and time: their mesh, their alignment, their predictions and their files."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import qmc
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import finefield as ff
from benchmarks import transient
from finefield.analysis.holdout import score_runs
from finefield.cli import main
from finefield.emulators import fit_steps
from finefield.io import export
from finefield.io.importing import describe, overview
from finefield.progress import finish
from finefield.runners import caller, results
from finefield.study import Series

X, NEW = qmc.Halton(2, seed=0).random(12), np.array([[0.4, 0.6], [0.7, 0.3]])


def grid(*counts):
    return np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts), indexing="ij"), -1).reshape(-1, len(counts))


def heat(design, times, points):
    return 300 + (1 + design[0]) * np.outer(1 - np.exp(-times / (5 + 5 * design[1])), 1 + points.sum(axis=1))


def end(design):
    return 20 * (1 + design[0])


def steps(design, count=12):
    return np.linspace(0, end(design), count + int(6 * design[1]))


def runs(x, points, count):
    times = [steps(design, count) for design in x]
    T = [heat(design, own, points) for design, own in zip(x, times, strict=True)]
    return times, T, [np.stack([each - 300, np.cos(each)], axis=-1) for each in T]


@pytest.fixture(scope="module")
def emulator():
    """Its levels have other meshes, and its runs other steps and other durations."""
    meshes = [ff.Mesh.of(grid(n, n), axes="xy", units="m") for n in (3, 5)]
    times, T, U = zip(runs(X, meshes[0].points, 8), runs(X[:7], meshes[1].points, 12), strict=True)
    study = ff.Study.from_arrays(
        [X, X[:7]],
        {"T": T, "U": U},
        points=dict.fromkeys("TU", meshes),
        times=dict.fromkeys("TU", times),
        input_names=["a", "b"],
        units={"T": "K", "time": "s"},
    )
    return ff.fit(study, "lar")


def test_a_series_is_read_and_measured_as_the_grid_that_it_is():
    rng, times = np.random.default_rng(0), np.array([0, 1, 1.5, 4])
    series = Series.over(ff.Mesh.of(rng.permutation(grid(3, 4)), parts={"edge": [0, 5]}), times)
    values, targets = rng.random(len(series)), rng.random((20, 3)) * [1, 1, 4]
    table = values[series.order].reshape(4, 3, 4).transpose(1, 2, 0)
    reference = RegularGridInterpolator([np.linspace(0, 1, 3), np.linspace(0, 1, 4), times], table)
    np.testing.assert_allclose(series.interpolation(targets) @ values, reference(targets))
    other = Series.over(ff.Mesh.of(rng.random((7, 2))), [0.2, 3])
    np.testing.assert_allclose(series.interpolation(other) @ values, reference(other.points))
    assert "points" not in vars(series), "the product was not needed"
    np.testing.assert_allclose(series.weights, ff.Mesh.of(series.points).weights)
    assert series.contains([[0.5, 0.5, 3.9], [0.5, 0.5, 4.1], [1.1, 0.5, 1]]).tolist() == [True, False, False]
    assert series.within("edge").nonzero()[0].tolist() == [0, 5, 12, 17, 24, 29, 36, 41]


def test_each_design_has_its_own_times(emulator):
    prediction = emulator.predict(NEW)
    T, duration = prediction["T"], prediction["duration(T)"]
    assert T.mean.shape == T.std.shape == (2, T.times.shape[1], 25)
    assert (T.points.shape, T.cells.shape, prediction["U"].mean.shape) == ((2, 25, 2), (32, 3), (*T.mean.shape, 2))
    np.testing.assert_allclose(T.times[:, -1], duration.mean)
    np.testing.assert_allclose(duration.mean, [end(design) for design in NEW], rtol=1e-3)
    for design, times, mean in zip(NEW, T.times, T.mean, strict=True):
        np.testing.assert_allclose(mean, heat(design, times, T.points[0]), atol=0.05)
    assert emulator.study.unit("duration(T)") == "s"
    assert overview.output_table(emulator.study).Points[1] == "25, at 12 to 16 steps"


def test_a_project_keeps_the_series_and_its_space_once(emulator, tmp_path):
    ff.save(emulator, tmp_path / "p.h5")
    again = ff.load(tmp_path / "p.h5")
    for part in "mean", "std", "times", "points":
        np.testing.assert_array_equal(*(getattr(each.predict(NEW)["T"], part) for each in (again, emulator)))
    assert len({id(run.outputs["T"].mesh.space) for run in again.study.runs}) == 2
    assert again.study.fingerprint == emulator.study.fingerprint


def test_a_test_run_is_scored_at_its_own_steps(emulator):
    times, T, U = runs(NEW, grid(5, 5), 31)
    T[1][17] += 9  # at one step of its own, which no reference has
    study = emulator.study.with_test(NEW, {"T": T, "U": U}, times=dict.fromkeys("TU", times))
    scores = score_runs(emulator, "T", study.test, np.arange(2))
    assert scores.rmse.tolist() == [pytest.approx(0, abs=0.02), pytest.approx(9 / np.sqrt(len(times[1])), abs=0.02)]


def test_a_sharp_event_is_kept_wherever_a_run_resolves_it():
    def pulse(centre, times):
        return np.exp(-(((times - centre) / 0.02) ** 2))

    centres, line = np.linspace(1, 9, 6), np.linspace(0, 1, 200)
    times = [np.union1d(np.linspace(0, 10, 21), centre + np.linspace(-0.08, 0.08, 17)) for centre in centres]
    spot = np.arange(200) == 137
    fields = [own[:, None] * line + np.outer(pulse(c, own), spot) for c, own in zip(centres, times, strict=True)]
    study = ff.Study.from_arrays([centres], {"T": [fields]}, {"T": [line]}, times={"T": [times]})
    mesh = study.mesh("T")
    assert len(mesh.times) < 4 * 37
    for row, own in zip(study.levels[0].values["T"], study.runs, strict=True):
        back = mesh.interpolation(own.outputs["T"].mesh) @ row
        np.testing.assert_allclose(back, own.outputs["T"].values, atol=0.02)


def discharges(currents, crash=None, limit=np.inf):
    """Curves that stop at 2.5 V, or at the time `limit`."""
    times = [np.append(np.arange(0, stop, 7.0), stop) for stop in np.minimum(1000 / currents, limit)]
    if crash is not None:
        times[crash] = times[crash][: len(times[crash]) * 3 // 4]
    volts = [4 - 1.5 * (own * current / 1000) ** 3 for own, current in zip(times, currents, strict=True)]
    return ff.Study.from_arrays([currents], {"V": [volts]}, times={"V": [times]}, units={"time": "s", "V": "V"})


def unused(study):
    return {row: each.reason for row, each in enumerate(study.standings) if not each.used}


def test_a_crash_is_told_from_durations_that_vary():
    currents = np.linspace(1, 4, 10)
    assert not unused(discharges(currents))
    assert list(said := unused(discharges(currents, crash=4))) == [4] and "before 'V' falls to 2.5" in said[4]
    # Most runs reach the time limit. The others really end sooner, but for the one that stops short of 2.5 V.
    assert not unused(capped := discharges(currents, limit=310)) and capped.stretches("V")
    assert list(unused(discharges(currents, crash=2, limit=310))) == [2]

    def waves(shortened):
        times = [np.linspace(0, 50 / c * (0.4 if row == shortened else 1), 30) for row, c in enumerate(currents)]
        fields = [np.sin(own / 3) * c for own, c in zip(times, currents, strict=True)]
        return ff.Study.from_arrays([currents], {"u": [fields]}, times={"u": [times]})

    assert not unused(waves(None)) and list(unused(waves(3))) == [3]


def test_plain_curves_have_their_own_times_and_a_duration_above_zero():
    prediction = ff.fit(discharges(np.linspace(1, 2, 8)), "fine-only").predict([1.25, 1.6])
    curve, (low, high) = prediction["V"], prediction["duration(V)"].interval()
    np.testing.assert_allclose(curve.points[:, -1, 0], [800, 625], rtol=2e-3)
    assert (low < [800, 625]).all() and (high > [800, 625]).all() and curve.times is None
    np.testing.assert_allclose(curve.mean, 4 - 1.5 * (curve.points[..., 0] / [[800], [625]]) ** 3, atol=0.01)
    ends = np.arange(1.0, 6)
    times = [np.linspace(2, 2 + each, 5) for each in ends]
    falling = ff.fit(
        ff.Study.from_arrays([ends], {"y": [[each**2 for each in times]]}, times={"y": [times]}), "fine-only"
    )
    assert (np.diff(falling.predict([-1.0])["y"].points[0, :, 0]) > 0).all()


def test_a_peak_is_lined_up_after_the_steps_are_stretched():
    def spike(design, times):
        return np.exp(-(((times / end(design) - 0.3 - 0.4 * design[1]) / 0.03) ** 2))

    times = [steps(design, 90) for design in X]
    study = ff.Study.from_arrays([X], {"y": [list(map(spike, X, times))]}, times={"y": [times]})
    y = finish(fit_steps(study, only=["y"])).predict(NEW)["y"]
    np.testing.assert_allclose(y.mean, list(map(spike, NEW, y.points[..., 0])), atol=0.02)


def test_curves_that_are_padded_with_gaps_end_where_their_values_do():
    times, ends = np.arange(21.0), np.array([9, 12, 14, 17, 20])
    values = np.where(times <= ends[:, None], np.sin(times / ends[:, None]), np.nan)
    study = ff.Study.from_arrays([ends], {"y": [values]}, times={"y": [times]})
    assert study.levels[0].values["duration(y)"].ravel().tolist() == ends.tolist()
    np.testing.assert_allclose(study.levels[0].values["y"][:, -1], np.sin(1))


def test_sweeps_of_frequency_do_not_stretch():
    tops, line = np.array([90.0, 100, 120, 130]), np.linspace(0, 1, 4)

    def sweeps(starts):
        hertz = [np.arange(start, top + 1, 2.0) for start, top in zip(starts, tops, strict=True)]
        clocks = [ff.Mesh.of(each, axes=["freq"], units="Hz") for each in hertz]
        fields = [np.outer(1 / (1 + (each - 50) ** 2), line) for each in hertz]
        return ff.Study.from_arrays([tops], {"p": [fields]}, {"p": [line]}, times={"p": [clocks]})

    study = sweeps([10] * 4)
    assert not study.moves("p") and study.mesh("p").times[[0, -1]].tolist() == [10, 90]
    assert np.ptp(study.levels[0].values["p"], axis=0).max() < 1e-12
    apart = sweeps(tops - 20)
    assert "p" not in apart.targets and "max(p)" in apart.targets


@pytest.mark.parametrize("remeshed", [False, True])
def test_a_series_on_a_changing_shape(remeshed):
    def part(design):
        unit = ff.Mesh.of(grid(5 + int(3 * design[1]) * remeshed, 4), axes="xy")
        return ff.Mesh.of(unit.points * [1 + design[1], 1], axes="xy", cells=unit.simplices)

    meshes, times = [part(design) for design in X], [steps(design) for design in X]
    fields = [heat(design, own, mesh.points) for design, own, mesh in zip(X, times, meshes, strict=True)]
    study = ff.Study.from_arrays([X], {"T": [fields]}, {"T": [meshes]}, times={"T": [times]})
    T = ff.fit(study, "fine-only").predict(NEW)["T"]
    np.testing.assert_allclose(T.points[..., 0].max(axis=1), 1 + NEW[:, 1], rtol=2e-3)
    np.testing.assert_allclose(T.times[:, -1], [end(design) for design in NEW], rtol=2e-3)
    for design, own, points, mean in zip(NEW, T.times, T.points, T.mean, strict=True):
        np.testing.assert_allclose(mean, heat(design, own, points), atol=0.05)


@pytest.mark.parametrize(
    ("times", "said"),
    [([0, 2, 1], "must increase"), ([0, 1], "3 steps in run 1, but 2 times"), (None, "give its `times`")],
)
def test_wrong_times_are_refused(times, said):
    with pytest.raises(ff.FinefieldError, match=said):
        ff.Study.from_arrays([[1, 2]], {"T": [np.ones((2, 3, 5))]}, {"T": [np.arange(5)]}, times={"T": [times]})


def test_pvd_is_read_by_vtk_and_by_the_importer(emulator, tmp_path, capsys):
    ff.save(emulator, project := tmp_path / "p.h5")

    def predict(design, out):
        out.parent.mkdir(exist_ok=True)
        at = [f"--at={name}={value}" for name, value in zip("ab", design, strict=True)]
        return main(["predict", str(project), *at, "--field", "T", "--field", "U", "-o", str(out)])

    paths = [tmp_path / f"a={a},b={b}" / "out.pvd" for a, b in NEW]
    assert [predict(design, path) for design, path in zip([*NEW, NEW[0]], [*paths, paths[0]], strict=True)] == [0] * 3
    prediction, listed = emulator.predict(NEW), ElementTree.parse(paths[0]).findall(".//DataSet")
    np.testing.assert_allclose([float(each.get("timestep")) for each in listed], prediction["T"].times[0])
    (reader := vtkXMLUnstructuredGridReader()).SetFileName(str(paths[0].parent / listed[5].get("file")))
    reader.Update()
    vectors = vtk_to_numpy(reader.GetOutput().GetPointData().GetArray("U"))
    np.testing.assert_allclose(vectors, np.pad(prediction["U"].mean[0, 5], [(0, 0), (0, 1)]), atol=1e-9)
    read = ff.import_study([path.parent for path in paths], inputs=["a", "b"]).runs[1].outputs["T"]
    np.testing.assert_allclose(read.values, prediction["T"].mean[1].ravel())
    np.testing.assert_allclose(read.mesh.times, prediction["T"].times[1])

    (solvers := tmp_path / "T.pvd").write_text("<VTKFile/>")
    assert predict(NEW[0], solvers) and predict(NEW[0], tmp_path / "T.vtu") and solvers.read_text() == "<VTKFile/>"
    assert "Export it as PVD" in capsys.readouterr().err


def test_a_table_has_a_row_for_each_step_and_point(emulator):
    table, units = export.field_table(emulator, NEW, "T")
    own, T = table[table.a == NEW[1, 0]], emulator.predict(NEW[1])["T"]
    np.testing.assert_allclose(own[["x", "y", "time"]], T.meshes[0].points)
    np.testing.assert_allclose(own["T"], T.mean.ravel())
    assert units["time"] == "s"


def test_a_real_coarse_run_may_have_its_own_steps(emulator):
    (times,), (values,), _ = runs(NEW[:1], grid(3, 3), 9)
    run = ff.Field(values, Series.over(ff.Mesh.of(grid(3, 3), axes="xy"), times))
    T = emulator.predict(NEW[0], coarse={"T": [run]})["T"]
    np.testing.assert_allclose(T.mean[0], heat(NEW[0], T.times[0], T.points[0]), atol=0.05)


def test_a_simulator_returns_points_times_and_values(emulator, tmp_path):
    study, (times,), (T,), _ = emulator.study.subset(outputs=["T"]), *runs(NEW[:1], grid(4, 4), 9)
    caller.save({"T": (grid(4, 4), times, T)}, tmp_path)
    ticket = type("Ticket", (), {"level": 1, "design": NEW[0], "name": "new", "folder": "new"})
    own = results.with_result(study, ticket, tmp_path, (), None).runs[-1].outputs["T"]
    assert (own.mesh.axes, own.mesh.units, own.mesh.shape) == (("x", "y", "time"), ("m", "m", "s"), T.shape)
    np.testing.assert_array_equal(own.values, T.ravel())


@pytest.mark.parametrize("layout", ["steps by points", "points by steps", "grid"])
def test_arrays_beside_their_times_are_a_series(layout, tmp_path):
    points, times = grid(2, 3, 4), np.array([0.0, 1, 3, 6, 10])
    values = np.array([heat(design, times, points) for design in X])
    lines = {axis: np.unique(column) for axis, column in zip("xyz", points.T, strict=True)}
    arrays = {
        "steps by points": {"T": values, "points": points},
        "points by steps": {"T": values.swapaxes(1, 2), "points": points},
        "grid": {"T": values.reshape(-1, 5, 2, 3, 4), **lines},
    }
    np.savez(tmp_path / "fine.npz", inputs=X, time=times, **arrays[layout])
    own = ff.import_study(tmp_path / "fine.npz").runs[3].outputs["T"]
    np.testing.assert_allclose(own.values.reshape(5, 24), heat(X[3], own.mesh.times, own.mesh.space.points))


def test_a_transient_goes_from_its_files_to_an_optimum(tmp_path):
    nodes = {"coarse": (5, 3, 2), "fine": (7, 3, 3)}
    transient.write(tmp_path, 6, nodes, {"coarse": 14, "fine": 8})
    assert "6 values of 'time' as the steps" in describe(next(tmp_path.glob("fine/*/T.pvd"))).notes[-1]
    # Six steps miss the top of the pulse, so the design is checked with enough of them to show it.
    _, peak = transient.solved_at(transient.optimum(ff.fit(ff.import_study(tmp_path)), 335), nodes["fine"], 600)
    assert 330 < peak < 335
