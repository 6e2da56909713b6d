import shutil
from itertools import product

import numpy as np
import pytest

import finefield as ff
from benchmarks import blade as checks
from benchmarks.blade import DESIGN
from finefield.examples.blade import EXAMPLE, Blade, runs, shape
from finefield.examples.blade.__main__ import write
from finefield.examples.blade.elasticity import von_mises
from finefield.examples.blade.simulator import MESHABLE, body
from finefield.quantities import Quantity


def test_a_slender_bar_bends_as_beam_theory_says():
    assert checks.cantilever(3) == pytest.approx((1, 1), abs=0.01)
    assert checks.cantilever(1)[0] > 0.95  # bricks twelve times as long as they are deep do not lock


def test_a_long_blade_has_the_stresses_of_a_beam():
    assert max(checks.section(DESIGN | {"span": 200.0, "twist": 0.0}, 3)) < 0.025


def test_the_clamp_balances_the_load():
    assert max(checks.reactions(DESIGN, 2)) < 1e-3


def test_von_mises_of_tension_shear_and_pressure():
    shear = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    assert von_mises(np.dstack([np.diag([0, 5, 0]), shear, -7 * np.eye(3)])) == pytest.approx([5, 3**0.5, 0])


def test_results_settle_and_the_peak_is_clear_of_the_clamp():
    found = [checks.summary(DESIGN, r) for r in (2, 3, 4)]
    assert checks.order((2, 3, 4), [run["Deflection"] for run in found]) > 2.5
    assert checks.order((2, 3, 4), [run["Mean stress"] for run in found]) == pytest.approx(2, abs=0.3)
    assert [run["Peak stress"] for run in found] == pytest.approx([found[-1]["Peak stress"]] * 3, rel=0.015)
    assert found[-1]["At the clamp"] < 0.3 * found[-1]["Peak stress"]


@pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")
def test_calculix_agrees_on_the_same_mesh():
    assert max(checks.calculix(DESIGN, 2)) < 1e-5


@pytest.mark.parametrize("refinement", [1, 3])
def test_no_cell_folds_in_any_shape_on_offer(refinement):
    for corner in product(*MESHABLE.values()):
        mesh = Blade().refined(refinement).meshes(0, DESIGN | dict(zip(MESHABLE, corner, strict=True)))["stress"]
        assert np.linalg.det(mesh.points[mesh.cells[:, 1:]] - mesh.points[mesh.cells[:, :1]]).min() > 0


def test_the_tetrahedra_fill_the_cube_face_to_face():
    faces = np.sort(shape.tetrahedra(1)[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3))
    uses = np.unique(faces, axis=0, return_counts=True)[1]
    assert uses.max() == 2 and (uses == 1).sum() == 4 * (10 * 2 + 2 * 8 + 8 * 10)


@pytest.mark.parametrize("change", [{"thickness": 0}, {"span": 10}, {"twist": 400}])
def test_a_shape_that_cannot_be_meshed_is_refused(change):
    with pytest.raises(ff.FinefieldError, match=f"needs a {next(iter(change))} from"):
        Blade()(DESIGN | change, 0)


def test_mass_is_that_of_the_bricks():
    study = ff.example("blade")
    mass, design = Quantity.of("Mass", study), dict(zip(study.input_names, study.test.inputs[0], strict=True))
    assert mass.unit == "g"
    assert mass.from_runs(study.test)[0] == pytest.approx(0.0082 * body(design, 2).basis.dx.sum(), rel=2e-3)


def test_regenerating_writes_the_examples_runs(tmp_path):
    write(tmp_path / "runs.npz", coarse=3, fine=1, test=1)
    new, stored = runs.read(tmp_path / "runs.npz"), ff.example("blade")
    assert [len(level) for level in (*new.levels, new.test)] == [3, 1, 1]
    assert new.levels[0].values["stress"] == pytest.approx(stored.levels[0].values["stress"][:3], abs=1e-3)
    assert runs.RUNS.stat().st_size < 3e6


def test_the_lightest_blade_is_held_back_by_the_stress_limit_and_meets_it():
    study = ff.example("blade").subset(outputs=["stress"])
    best = ff.optimize(ff.fit(study), **EXAMPLE.presets[0].arguments).table.iloc[0]
    assert 7 < best["thickness"] < 10
    assert 235 < Blade()(best[list(study.input_names)].to_dict(), 1)["stress"].max() <= 250
