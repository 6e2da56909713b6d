"""What real programs wrote from our inputs. The scripts in `written` made the archives there."""

import re
import shutil

import numpy as np
import pytest

import finefield as ff
from finefield.cli import main
from finefield.io.formats import read, sources_in
from finefield.io.formats.meshes import gather
from finefield.io.importing import Recipe, propose, read_files
from finefield.quantities import Quantity
from tests.formats.meshes import WRITTEN, assert_linear, field, read_one, size, times
from tests.formats.programs import foam_values, printed_displacements


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    top = tmp_path_factory.mktemp("written")
    for archive in WRITTEN.glob("*.zip"):
        shutil.unpack_archive(archive, top / archive.stem)
    return top


@pytest.fixture
def copy(written, tmp_path):
    return lambda name: shutil.copytree(written / name, tmp_path / "run")


def cut(path, share=0.8):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


@pytest.mark.parametrize(
    "way", ["text", "binary", "gzip", "decomposed", "regions", "vtk", "legacy", "ensight", "ensight-text"]
)
def test_an_openfoam_flow_is_the_same_however_it_was_written(way, written):
    contents = read_one(written / "openfoam" / way)
    cells, pressure = field(contents, "p")
    order = np.lexsort(cells.points.round(6).T)
    assert (times(cells)[-2:], size(cells)) == ([0.01, 0.02], pytest.approx(1e-4, rel=1e-5))
    np.testing.assert_allclose(cells.points[order[5]], [0.0375, 0.05, 0.005], 1e-5)
    for step, time in ((-2, "0.01"), (-1, "0.02")):
        solved = written / "openfoam/text" / time
        velocity = np.column_stack([field(contents, f"U_{axis}")[1][step, order] for axis in "xyz"])
        np.testing.assert_allclose(pressure[step, order], foam_values(solved / "p")[:, 0], atol=1e-5)
        np.testing.assert_allclose(velocity, foam_values(solved / "U"), atol=1e-5)
    lid, speed = field(contents, "U_x on lid")
    assert (size(lid), speed[-1].tolist()) == (pytest.approx(1e-3, rel=1e-5), [1] * 4)


def test_a_steady_case_gives_its_last_iteration_with_its_units(written):
    contents = read_one(written / "openfoam/steady")
    cells, pressure = field(contents, "p")
    np.testing.assert_allclose(pressure[0], foam_values(written / "openfoam/steady/57/p")[:, 0], atol=1e-6)
    np.testing.assert_allclose(cells.points, foam_values(written / "openfoam/steady/57/C"), 1e-5)
    units = {each.name: each.unit for each in cells.fields}
    assert (times(cells), units["p"], units["U_x"], cells.coordinates[0].unit) == ([], "m^2/s^2", "m/s", "m")


def test_the_regions_of_a_case_are_named_parts(written):
    cells, _ = field(read_one(written / "openfoam/regions"), "p")
    middles = {name: cells.points[own, 0].mean() for name, own in cells.parts.items()}
    assert middles == pytest.approx({"left": 0.025, "right": 0.075})


@pytest.fixture
def sweep(written, tmp_path):
    for lid in (1, 2, 3):
        shutil.copytree(written / "openfoam/steady", tmp_path / f"lid={lid}")
    return tmp_path


def test_a_steady_case_s_forces_are_those_of_its_last_iteration(sweep):
    last = (sweep / "lid=1/postProcessing/f/0/force.dat").read_text().splitlines()[-1].split()
    assert [run.outputs["total_x"].values.tolist() for run in ff.import_study(sweep).runs] == [[float(last[1])]] * 3


def test_a_patch_is_a_part_once_its_values_are_imported(sweep, tmp_path):
    roles = [word for axis in "xyz" for word in ("--role", f"U_{axis} on lid=field")]
    project = tmp_path / "lid.h5"
    assert main(["import", str(project), *map(str, sweep.glob("lid=*")), *roles]) == 0
    study = ff.load(project)
    assert Quantity.of("min(norm(U), part=lid)", study).from_runs(study.levels[0]) == pytest.approx(1)
    with pytest.raises(ff.FinefieldError, match="import 'p on lid' as a field"):
        Quantity.of("mean(p, part=lid)", study)


def test_the_forces_of_an_unfinished_case_go_when_it_is_left_out(sweep):
    (sweep / "lid=2/log.simpleFoam").write_text("Floating point exception")
    study = ff.import_study(sweep, Recipe(skip=("*/lid=2/case.foam",)))
    assert [run.design[0] for run in study.runs] == [1, 3]


@pytest.mark.parametrize(
    ("schemes", "solver", "steady"),
    [
        ("ddtSchemes { default bounded steadyState; }", "foamRun", True),
        ("ddtSchemes { default Euler; ddt(T) steadyState; } // default steadyState", "icoFoam", False),
        ("d2dt2Schemes { default steadyState; } ddtSchemes { default Euler; }", "solidDisplacementFoam", True),
        ("ddtSchemes { }", "chtMultiRegionSimpleFoam", True),
    ],
)
def test_iterations_are_told_from_times(schemes, solver, steady, copy):
    case = copy("openfoam/text")
    (case / "system/fvSchemes").write_text(schemes)
    (case / "system/controlDict").write_text(f"application {solver};")
    assert times(field(read_one(case), "p")[0]) == ([] if steady else [0.01, 0.02])


def test_polyhedra_have_the_centres_and_volumes_that_openfoam_gives_them(written):
    cells, _ = field(read_one(written / "openfoam/polyhedra"), "V")
    np.testing.assert_allclose(cells.weights, foam_values(written / "openfoam/polyhedra/1/V")[:, 0], 1e-4)
    np.testing.assert_allclose(cells.points, foam_values(written / "openfoam/polyhedra/1/C"), atol=1e-6)


def test_files_without_results_are_passed_over_and_listed(copy, written):
    case = copy("openfoam/text")
    shutil.copytree(written / "openfoam/vtk", case / "VTK")
    (case / "views").mkdir()
    for name in ("Allrun", "log.blockMesh", "case.foam", "views/lid.pvsm"):
        (case / name).touch()
    gathered = gather(sources_in(case))
    assert [each.name for each in gathered.sources] == ["run/case.foam"]
    assert gathered.notes == [
        "Passed over, as they hold no results or only a copy of them: 'Allrun', 'log.blockMesh', "
        "and files in '*/uniform', '0', 'VTK', 'constant', 'system', 'views'."
    ]


def test_a_case_that_was_never_solved_is_named(copy):
    case = copy("openfoam/text")
    for time in ("0.01", "0.02"):
        shutil.rmtree(case / time)
    gathered = gather(sources_in(case))
    assert gathered.sources == [] and gathered.notes == [
        "Left out, as OpenFOAM has written no fields in them after time 0: 'run'."
    ]


@pytest.mark.parametrize("log", ["log.simpleFoam", "log", "slurm-7.out"])
def test_an_unfinished_solve_is_not_taken_for_a_converged_one(log, copy):
    case = copy("openfoam/steady")
    (case / "mesh.log").write_text("Exec   : blockMesh\n\nEnd\n")
    (case / log).write_text("Exec   : simpleFoam -parallel\nTime = 58\n")
    with pytest.raises(ff.FinefieldError, match=f"the solver did not finish: {log} lacks"):
        read_one(case)
    (case / log).write_text("Exec   : simpleFoam -parallel\nTime = 57\n\nEnd\n")
    assert field(read_one(case), "p")[1].shape == (1, 12)


@pytest.mark.parametrize(
    ("folder", "name", "harm", "message"),
    [
        ("openfoam/text", "0.02/p", cut, "0.02/p"),
        ("openfoam/binary", "0.02/U", cut, "0.02/U"),
        ("openfoam/text", "constant/polyMesh/faces", lambda path: path.unlink(), "polyMesh lacks 'faces'"),
        ("openfoam/decomposed", "processor1", shutil.rmtree, "processor1/ is missing"),
        ("openfoam/decomposed", "processor1/0.02/p", lambda path: path.unlink(), "processor1/0.02/p is missing"),
        ("openfoam/decomposed", "processor1", lambda path: path.rename(path.with_name("processors2")), "collated"),
        ("openfoam/ensight", "data/00000004/p", cut, "00000004/p|EnSight"),
        ("openfoam/ensight-text", "data/00000004/p", cut, "00000004/p|EnSight"),
        ("calculix/C3D8", "beam.frd", cut, "CalculiX did not finish"),
        ("calculix/binary", "beam.frd", cut, "CalculiX did not finish"),
        ("fenics/tetrahedron-xdmf", "heat.h5", cut, "heat.xdmf"),
    ],
)
def test_a_result_that_is_not_whole_is_refused(folder, name, harm, message, copy):
    harm((run := copy(folder)) / name)
    with pytest.raises(ff.FinefieldError, match=message):
        read_one(run)


@pytest.mark.parametrize(
    "name", ["exodus/netcdf3.e", "exodus/netcdf4.e", "cgns/adf.cgns", "cgns/hexahedra.cgns", "gmsh/4.1.msh"]
)
def test_a_file_that_is_cut_short_is_refused(name, written, tmp_path):
    cut(shutil.copy(written / name, tmp_path / "cut"), 0.7)
    with pytest.raises(ff.FinefieldError, match=r"^cut: "):
        read(tmp_path / "cut")


@pytest.mark.parametrize("kind", ["C3D8", "C3D10", "C3D15", "C3D20", "binary", "increments", "modes"])
def test_calculix_s_results_agree_with_its_own_listing(kind, written):
    contents = read_one(written / "calculix" / kind)
    nodes, _ = field(contents, "DISP_z")
    found = np.column_stack([nodes.points, *(field(contents, f"DISP_{axis}")[1][-1] for axis in "xyz")])
    np.testing.assert_allclose(found, printed_displacements(written / "calculix" / kind), 1e-5, 1e-12)
    assert (size(nodes), len(np.unique(nodes.cells))) == (pytest.approx(1e4), nodes.size)
    assert times(nodes) == ([0.5, 1] if kind == "increments" else [1])

    stress = np.zeros((nodes.size, 3, 3))
    for pair in ("xx", "yy", "zz", "xy", "yz", "zx"):
        i, j = map("xyz".index, pair)
        stress[:, i, j] = stress[:, j, i] = field(contents, f"STRESS_{pair}")[1][-1]
    principal = np.linalg.eigvalsh(stress)
    mises = np.sqrt(((principal - np.roll(principal, 1, axis=1)) ** 2).sum(axis=1) / 2)
    np.testing.assert_allclose(field(contents, "STRESS_mises")[1][-1], mises, 1e-6)


def test_calculix_s_modes_are_numbers_and_not_times(written):
    listing = (written / "calculix/modes/beam.dat").read_text()
    hertz = re.findall(r"(?m)^ +\d +\S+E\S+ +\S+ +(\S+) +\S+$", listing)
    contents = read_one(written / "calculix/modes")
    found = [field(contents, f"frequency {n}")[1].item() for n in (1, 2, 3)]
    assert found == pytest.approx([float(each) for each in hertz[:3]], rel=1e-6)


def test_calculix_s_sensitivities_are_left_out_with_a_note(written):
    contents = read_one(written / "calculix/sensitivity")
    assert times(field(contents, "DISP_z")[0]) == [1] and "Sensitivities" in contents.notes[0]


@pytest.mark.parametrize("name", ["2.2", "2.2-binary", "4.1", "4.1-binary"])
def test_gmsh_s_views_keep_every_step(name, written):
    contents = read(written / f"gmsh/{name}.msh")
    assert [times(assert_linear(contents, each, 6, [1, 1.5])) for each in "TC"] == [[0, 0.5]] * 2


@pytest.mark.parametrize(
    ("kind", "volume"),
    {9: 1 / 2, 10: 4, 11: 1 / 6, 12: 8, 13: 1, 14: 4 / 3, 16: 4, 17: 8, 18: 1, 19: 4 / 3, 21: 1 / 2}.items(),
)
def test_gmsh_s_elements_of_higher_order(kind, volume, written):
    assert_linear(read(written / f"gmsh/type-{kind}.msh"), "T", volume)


@pytest.mark.parametrize("name", ["netcdf3.e", "netcdf4.e", "pieces.e.2.0"])
def test_exodus_keeps_blocks_side_sets_and_global_values_and_moves_no_node(name, written):
    contents = read(written / "exodus" / name)
    nodes, cells = (assert_linear(contents, each, 6, [0.5, 2]) for each in "TC")
    assert {part: cells.weights[own].sum() for part, own in cells.parts.items()} == pytest.approx(
        {"left": 1.5, "right": 4.5}
    )
    assert (times(nodes), field(contents, "disp_y")[1][1].tolist()) == ([0.5, 2], (2 * nodes.points[:, 1]).tolist())
    assert set(assert_linear(contents, "T on outlet", 3, [0.5, 2]).points[:, 0]) == {2}
    assert [field(contents, each)[1].ravel().tolist() for each in ("energy", "global T")] == [[3.5, 14], [66, 264]]


@pytest.mark.parametrize(("kind", "name"), [("structured", "C"), ("hexahedra", "T"), ("polyhedra", "C"), ("adf", "T")])
def test_cgns_keeps_zones_times_and_vectors(kind, name, written):
    contents = read(written / f"cgns/{kind}.cgns")
    data = assert_linear(contents, name, 6, [0.5, 2])
    assert (times(data), list(data.parts)) == ([0.5, 2], ["Base/left", "Base/right"])
    np.testing.assert_allclose(field(contents, "Velocity_y")[1][1], 2 * data.points[:, 1])


@pytest.mark.parametrize("container", ["adf", "hdf5"])
def test_the_first_of_several_cgns_solutions_is_not_taken_for_the_result(container, written):
    with pytest.raises(ff.FinefieldError, match=r"which of its solutions is the result: 'At 0\.5', 'At 2\.0'"):
        read(written / f"cgns/untimed-{container}.cgns")


@pytest.mark.parametrize("way", ["pvd", "xdmf"])
@pytest.mark.parametrize("kind", ["tetrahedron", "hexahedron"])
def test_a_fenics_solution(kind, way, written):
    contents = read_one(written / f"fenics/{kind}-{way}")
    assert [times(assert_linear(contents, each, 6, [0.5, 2])) for each in "TC"] == [[0.5, 2]] * 2
    if way == "xdmf":
        assert times(assert_linear(contents, "at the start", 6, [0.5])) == [0.5]
        assert times(assert_linear(contents, "at the end", 6, [2])) == [2]


def test_a_case_file_may_have_spaces_at_the_ends_of_its_lines(copy):
    path = copy("openfoam/ensight") / "text.case"
    path.write_text(path.read_text().replace("\n", "  \r\n"))
    assert field(read_one(path.parent), "p")[1].shape == (3, 12)


def test_a_fenics_checkpoint_is_refused_by_name(copy):
    path = copy("fenics/tetrahedron-xdmf") / "heat.xdmf"
    path.write_text(path.read_text().replace('Center="Node"', 'ItemType="FiniteElementFunction" Center="Other"'))
    with pytest.raises(ff.FinefieldError, match="FEniCS checkpoint"):
        read(path)


@pytest.mark.parametrize(
    ("folder", "name", "inner"),
    [("fenics/tetrahedron-xdmf", "heat.xdmf", "heat.h5"), ("openfoam/ensight", "text.case", "data/constant/geometry")],
)
def test_a_file_names_only_files_that_came_with_it(folder, name, inner, copy, tmp_path):
    run = copy(folder)
    (run / inner).rename(tmp_path / "other")
    (run / name).write_text((run / name).read_text().replace(inner, "../other"))
    with pytest.raises(ff.FinefieldError, match=r"names '\.\./other'"):
        read(run / name)


def solver_log(residuals, criteria=True):
    """In simpleFoam's words, with one residual for every field in each iteration."""
    head = "SIMPLE: convergence criteria\n    field p\t tolerance 1e-05\n\n" * criteria
    solves = "".join(f"Solving for {name}, Initial residual = {{0:g}}, Final residual = 0\n" for name in ("Ux", "p"))
    return head + "".join(f"\nTime = {n}\n\n{solves.format(each)}" for n, each in enumerate(residuals, 1)) + "\nEnd\n"


FALLING = 0.9 ** np.arange(57)
CONVERGED = solver_log(0.81 ** np.arange(57)) + "SIMPLE solution converged in 57 iterations\n"


@pytest.mark.parametrize(
    ("case", "lost", "log", "doubt"),
    [
        ("steady", [], "", ""),
        ("steady", [], CONVERGED, ""),
        ("steady", [], solver_log(FALLING, criteria=False), ""),
        ("steady", [], solver_log(FALLING), "converge: at iteration 57, the residual of p is 0.0027"),
        ("steady", ["57"], CONVERGED, "converge: at iteration 50"),
        ("steady", [], solver_log(np.r_[FALLING[:40] ** 3, FALLING[:17][::-1]], False), "U has grown"),
        ("steady", [], solver_log(np.full(57, 0.7), False), "every residual is still 0.7"),
        ("steady", ["57"], "", "results are at 50, and its endTime is 2000$"),
        ("steady", ["57", "postProcessing"], "", "no log shows that it had converged"),
        ("text", [], "", ""),
        ("text", ["0.02"], "", "stopped early: its last results are at 0.01"),
    ],
)
def test_how_a_solve_ended_is_read_from_its_case(case, lost, log, doubt, copy):
    case = copy(f"openfoam/{case}")
    for name in lost:
        shutil.rmtree(case / name)
    if log:
        (case / "log.simpleFoam").write_text(log)
    (found,) = set(gather(sources_in(case)).doubts.values())
    assert re.search(doubt or "^$", found)


def test_an_unconverged_run_is_set_aside_and_most_runs_are_asked_about(sweep, tmp_path_factory):
    for folder in [*sweep.glob("*/postProcessing"), *sweep.glob("*/[25][50]")]:
        shutil.rmtree(folder)
    (sweep / "lid=2/log.simpleFoam").write_text(solver_log(FALLING))
    study = ff.import_study(sweep)
    assert study.levels[0].inputs.ravel().tolist() == [1, 3] and "did not converge" in study.standings[1].reason
    assert len(study.restore(1).levels[0]) == 3

    (sweep / "lid=3/log.simpleFoam").write_text(solver_log(FALLING))
    files = read_files(sweep)
    assert [each.argument for each in propose(files).open] == ["failed=['unsolved']"]
    assert len(propose(files, Recipe.from_json(propose(files).recipe.to_json())).answered().levels[0]) == 1
    study = propose(files, Recipe().answering(failed="none")).answered()
    later = shutil.copytree(sweep / "lid=3", tmp_path_factory.mktemp("later") / "lid=4")
    assert len(ff.add_runs(study, later, level=0).levels[0]) == 4


def test_an_export_whose_times_count_its_steps_is_asked_about(written, tmp_path):
    assert not any(item.counted for group in read_files(written / "openfoam/vtk").groups for item in group.items)
    for lid in (1, 2):
        series = shutil.copytree(written / "openfoam/vtk", tmp_path / f"lid={lid}/VTK") / "text.vtm.series"
        series.write_text(series.read_text().replace("0.01", "2").replace("0.02", "4"))
    files = read_files(sorted(tmp_path.iterdir()))
    assert [each.option for each in propose(files).open] == ["--repeats replace"]
    assert propose(files, Recipe().answering(repeats="time")).answered().mesh("p").times.tolist() == [0, 2, 4]
    studies = [propose(files).accepted(), propose(files, Recipe(times="last")).answered()]
    studies.append(propose(files, study=studies[0], level=0).answered(studies[0]))
    for lid in (1, 2):
        shutil.copytree(written / "openfoam/steady/system", tmp_path / f"lid={lid}/system")
    last = foam_values(written / "openfoam/text/0.02/p")[:, 0]
    for study in (*studies, ff.import_study(tmp_path)):
        np.testing.assert_allclose([run.outputs["p"].values for run in study.runs], [last] * 2, atol=1e-5)
