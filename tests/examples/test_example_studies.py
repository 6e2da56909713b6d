import pickle

import numpy as np
import pandas as pd
import pytest
import typer
from scipy import sparse
from scipy.sparse.linalg import spsolve

import finefield as ff
from finefield.examples import EXAMPLES, example_of, sofc
from finefield.examples.sofc.__main__ import regenerate
from finefield.examples.sofc.runs import RUNS
from finefield.quantities import Constraint, Quantity
from finefield.runners.simulators import BuiltIn

each_example = pytest.mark.parametrize("example", EXAMPLES.values(), ids=list(EXAMPLES))


def means(level, output):
    return np.average(level.values[output], axis=1, weights=level.meshes[output].weights)


@each_example
@pytest.mark.parametrize("level", [0, 1])
def test_simulator_reproduces_the_studys_runs(example, level):
    study, simulate = ff.example(example.name), pickle.loads(pickle.dumps(example.simulate))
    runs = study.levels[level]
    design = dict(zip(study.input_names, runs.inputs[3], strict=True))
    result = simulate(design, level)
    assert example_of(study) is example
    assert tuple(result) == study.outputs
    for output, mesh in simulate.meshes(level, design).items():
        stored = runs.field(output, 3)
        assert np.ravel(result[output]) == pytest.approx(stored.values, abs=1e-5 * np.abs(stored.ends).max())
        assert study.is_scalar(output) if mesh is None else mesh.same_as(stored.mesh)
    assert not simulate.misplaced(study, level)
    assert simulate.refined(2, 2).misplaced(study, level)


@each_example
def test_presets_are_problems_about_the_study(example):
    study = example.study()
    for preset in example.presets:
        for text in preset.maximize + preset.minimize:
            assert np.ptp(Quantity.of(text, study).from_runs(study.test)) > 0
        assert all(Constraint.of(text, study) for text in preset.subject_to)
        assert set(preset.arguments["bounds"]) <= set(study.input_names)


@each_example
def test_simulator_names_what_is_wrong(example):
    simulate, design = example.simulate, {name: ends[0] for name, ends in example.simulate.ranges.items()}
    with pytest.raises(ff.FinefieldError, match="no level 2"):
        simulate(design, 2)
    with pytest.raises(ff.FinefieldError, match="whole numbers"):
        simulate.refined(1, 1000)
    with pytest.raises(ff.FinefieldError, match=design.popitem()[0]):
        simulate(design, 0)


def test_unknown_examples(plate):
    assert example_of(plate) is None
    with pytest.raises(ff.FinefieldError, match="sofc, blade, plate"):
        ff.example("wing")


def test_fuel_cell_study_has_the_papers_shape():
    study = ff.example("sofc")
    coarse, fine = study.levels
    assert (len(coarse), len(fine), len(study.test)) == (80, 40, 48)
    assert (study.match(fine.inputs, 0) >= 0).all() and (study.match(study.test.inputs, 0) < 0).all()
    assert [values.shape[1] for values in coarse.values.values()] == [5000, 5000, 120, 120]
    assert [values.shape[1] for values in fine.values.values()] == [5000, 5000, 7680, 7680]
    assert (fine.values["overpotential"] < 0).all()
    assert coarse.cost < fine.cost and not study.notes
    assert RUNS.stat().st_size < 20e6


def test_data_means_are_within_five_percent_of_the_papers():
    fine = sofc.every_run().levels[1]
    found = [means(fine, output).mean() for output in ("current", "potential", "anode_current")]
    assert found == pytest.approx([1058, -0.0970, 19.754e6], rel=0.05)


def test_each_run_agrees_with_an_independent_solver(shared):
    reference, study = pd.read_csv(shared / "benchmarks" / "sofc_means.csv"), sofc.every_run()
    for level, r in zip(study.levels, (1, 4), strict=True):
        assert level.inputs == pytest.approx(study.designs(reference[list(study.input_names)]), rel=1e-6)
        for output in study.outputs:
            expected = reference[f"mean_{output}_r{r}"].to_numpy()
            assert means(level, output) == pytest.approx(expected, abs=0.02 * abs(expected.mean()))


def test_sampling_at_the_papers_points_keeps_the_fields():
    cell, design = sofc.FuelCell().refined(2), {"porosity": 0.6, "voltage": 0.7, "temperature": 1100, "pressure": 2}
    own, sampled = cell(design, 0), cell.sampled()(design, 0)
    assert [len(field) for field in sampled.values()] == [5000, 5000, 250_000, 250_000]
    for output in ("anode_current", "overpotential"):
        cells, grid = cell.meshes(0)[output], cell.sampled().meshes(0)[output]
        inside = np.flatnonzero(cells.contains(grid.points[::97])) * 97
        linear = cells.interpolation(grid.points[inside]) @ own[output]
        assert sampled[output][inside] == pytest.approx(linear, abs=0.03 * abs(linear).max())
        assert grid.weights @ sampled[output] == pytest.approx(cells.weights @ own[output], rel=3e-3)


def test_regenerating_writes_runs_that_load_and_spares_the_example(tmp_path):
    with pytest.raises(typer.BadParameter, match="another file"):
        regenerate(materials="thermal")
    regenerate(tmp_path / "runs.npz", count=2, jobs=1)
    for new, stored in zip(sofc.every_run(tmp_path / "runs.npz").levels, sofc.every_run().levels, strict=True):
        assert new.values["potential"] == pytest.approx(stored.values["potential"][:2], abs=1e-6)


def test_plate_series_matches_finite_volumes():
    plate, step = EXAMPLES["plate"].simulate, 1e-3
    result = plate({"power": 10, "cooling": 80, "position": 55}, 1)
    x, y = np.meshgrid((np.arange(100) + 0.5) * step, (np.arange(50) + 0.5) * step, indexing="ij")
    # The insulated edge at y = 0 reflects the heater's tail.
    heater = sum(np.exp(-((x - 0.055) ** 2 + (y - centre) ** 2) / (2 * 0.008**2)) for centre in (0.02, -0.02))
    along, across = (
        sparse.diags_array([-1.0, np.r_[first, np.full(n - 2, 2.0), 1], -1.0], offsets=[-1, 0, 1], shape=(n, n))
        for n, first in ((100, 3), (50, 1))
    )
    matrix = 0.2 * sparse.kronsum(across, along) + 80 * step**2 * sparse.eye_array(5000)
    rise = spsolve(matrix.tocsc(), 10 * heater.ravel() / heater.sum())
    at_centres = plate.meshes(1)["temperature"].interpolation(1e3 * np.column_stack([x.ravel(), y.ravel()]))
    assert at_centres @ result["temperature"] == pytest.approx(300 + rise, abs=0.01 * rise.max())
    assert result["heat_loss"] == pytest.approx(80 * step**2 * rise.sum(), rel=1e-3)


@each_example
def test_a_built_in_simulator_gives_each_design_its_mesh_and_a_new_study_the_named_quantities(example):
    simulator, study = BuiltIn(example.name), example.study()
    simulator.check(study)
    runs = study.levels[0]
    for output, result in simulator.call(dict(zip(study.input_names, runs.inputs[2], strict=True)), 0).items():
        assert study.is_scalar(output) or result[0].same_as(runs.field(output, 2).mesh)
    assert simulator.empty_study().quantities == study.quantities
