"""A transient in a volume, from its PVD files to an optimum: `python -m benchmarks.transient [steps ...]`.

An aluminium block is heated at one end by a pulse, and cooled all over. The aim is the warmest far end after a minute,
with no point ever above a limit. Each number of steps is taken through in a fresh process, for its own peak memory.
"""

import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import skfem
from scipy.sparse.linalg import splu
from scipy.stats import qmc
from skfem.models.poisson import laplace, mass
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import VTK_TETRA, vtkCellArray, vtkUnstructuredGrid
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

import finefield as ff
from benchmarks.common import table
from benchmarks.reading import resident

RANGES = {"power": (60.0, 200.0), "pulse": (3.0, 12.0), "cooling": (50.0, 300.0)}  # W, s and W/(m² K)
NODES = {"coarse": (9, 5, 4), "fine": (19, 10, 8)}
RUNS = {"coarse": 30, "fine": 10}
SIZE, END, AMBIENT = (0.08, 0.03, 0.02), 60.0, 300.0  # m, s and K
CONDUCTIVITY, CAPACITY, SPOT = 100.0, 2.4e6, 0.01  # W/(m K), J/(m³ K) and m
AIM, LIMIT = f"at(T, x=0.08, y=0.015, z=0.01, time={END:g})", 345.0


@cache
def _system(nodes: tuple[int, ...]) -> tuple:
    mesh = skfem.MeshTet.init_tensor(*(np.linspace(0, size, count) for size, count in zip(SIZE, nodes, strict=True)))
    basis, skin = skfem.Basis(mesh, skfem.ElementTetP1()), skfem.FacetBasis(mesh, skfem.ElementTetP1())
    source = skfem.LinearForm(lambda v, w: v * np.exp(-(w.x**2).sum(axis=0) / SPOT**2)).assemble(basis)
    return mesh, mass.assemble(basis), laplace.assemble(basis), mass.assemble(skin), source / source.sum()


def solve(design: np.ndarray, nodes: tuple[int, ...], steps: int) -> tuple[skfem.MeshTet, np.ndarray, np.ndarray]:
    """The mesh, the times (steps,) and the temperatures (steps, nodes), by backward Euler."""
    (power, pulse, cooling), (mesh, volume, conduction, skin, source) = design, _system(nodes)
    times = np.linspace(0, END, steps)
    inertia, rise = CAPACITY / times[1] * volume, np.zeros((steps, len(source)))
    factors = splu((inertia + CONDUCTIVITY * conduction + cooling * skin).tocsc())
    for step, share in enumerate(times[1:] / pulse, 1):
        rise[step] = factors.solve(inertia @ rise[step - 1] + power * share * np.exp(1 - share) * source)
    return mesh, times, AMBIENT + rise


def designs(runs: dict[str, int]) -> dict[str, np.ndarray]:
    """The fine designs are the first of the coarse ones."""
    x = qmc.scale(qmc.Halton(len(RANGES), seed=0).random(max(runs.values())), *np.array([*RANGES.values()]).T).round(2)
    return {level: x[:count] for level, count in runs.items()}


def study(steps: int, nodes: dict[str, tuple[int, ...]] = NODES, runs: dict[str, int] = RUNS) -> ff.Study:
    """The same study as the files give, with no files."""
    x = designs(runs)
    solved = [[solve(design, nodes[level], steps) for design in own] for level, own in x.items()]
    meshes = [ff.Mesh.of(mesh.p.T, units="m", cells=mesh.t.T) for (mesh, _, _), *_ in solved]
    return ff.Study.from_arrays(
        list(x.values()),
        {"T": [[values for _, _, values in level] for level in solved]},
        points={"T": meshes},
        times={"T": [level[0][1] for level in solved]},
        input_names=list(RANGES),
        units={"T": "K", "time": "s"},
    )


def write(folder: Path, steps: int, nodes: dict[str, tuple[int, ...]] = NODES, runs: dict[str, int] = RUNS) -> None:
    """A folder for each run, with a PVD file and a VTU file for each step."""
    for level, x in designs(runs).items():
        for design in x:
            (own := folder / level / ",".join(map("{}={:g}".format, RANGES, design))).mkdir(parents=True)
            _write_run(own, *solve(design, nodes[level], steps))


def _write_run(folder: Path, mesh: skfem.MeshTet, times: np.ndarray, values: np.ndarray) -> None:
    grid, points, cells, listed = vtkUnstructuredGrid(), vtkPoints(), vtkCellArray(), []
    points.SetData(numpy_to_vtk(mesh.p.T.copy(), deep=True))
    cells.SetData(4, numpy_to_vtkIdTypeArray(mesh.t.T.astype(np.int64).ravel(), deep=True))
    grid.SetPoints(points)
    grid.SetCells(VTK_TETRA, cells)
    writer = vtkXMLUnstructuredGridWriter()
    writer.SetInputData(grid)
    writer.SetCompressorTypeToLZ4()
    for step, (moment, row) in enumerate(zip(times, values, strict=True)):
        (array := numpy_to_vtk(row, deep=True)).SetName("T (K)")
        grid.GetPointData().AddArray(array)
        writer.SetFileName(str(folder / f"T_{step:04}.vtu"))
        writer.Write()
        listed.append(f'<DataSet timestep="{moment:.17g}" file="T_{step:04}.vtu"/>')
    (folder / "T.pvd").write_text(f'<VTKFile type="Collection"><Collection>{"".join(listed)}</Collection></VTKFile>')


def optimum(emulator: ff.Emulator, limit: float = LIMIT) -> np.ndarray:
    return ff.optimize(emulator, maximize=AIM, subject_to=f"max(T) <= {limit}").designs().to_numpy()[0]


def solved_at(design: np.ndarray, nodes: tuple[int, ...], steps: int) -> tuple[float, float]:
    """The aim and the peak, from the solver alone."""
    mesh, _, values = solve(design, nodes, steps)
    probe = skfem.Basis(mesh, skfem.ElementTetP1()).probes(np.array([[0.08 - 1e-12], [0.015], [0.01]]))
    return float((probe @ values[-1])[0]), float(values.max())


def _measure(folder: Path, steps: int) -> list[float]:
    import finefield.io.importing, finefield.optimization  # noqa: E401, F401, I001  # loading them is not measured

    def seconds() -> float:
        """Mesh files are read in a process of their own."""
        return sum(sum(each.cpu_times()[:2]) for each in (psutil.Process(), *psutil.Process().children(True)))

    before, clock = resident("VmRSS"), [seconds()]
    found = ff.import_study(folder)
    clock.append(seconds())
    emulator = ff.fit(found)
    clock.append(seconds())
    design = optimum(emulator)
    clock.append(seconds())
    peak = (resident("VmHWM") - before) / 1e6
    return [*np.diff(clock).tolist(), clock[-1] - clock[0], peak, *solved_at(design, NODES["fine"], steps)]


def best(steps: int) -> float:
    """The solver's own optimum. The rise is in proportion to the power, which is set to meet the limit."""
    found, x = [], designs(RUNS)["coarse"]
    for cooling in np.linspace(x[:, 2].min(), x[:, 2].max(), 3):
        for pulse in np.linspace(x[:, 1].min(), x[:, 1].max(), 10):
            aim, peak = np.array(solved_at(np.array([1.0, pulse, cooling]), NODES["fine"], steps)) - AMBIENT
            if (power := min((LIMIT - AMBIENT) / peak, x[:, 0].max())) >= x[:, 0].min():
                found.append(AMBIENT + power * aim)
    return max(found)


def main(counts: list[int]) -> None:
    rows = []
    for steps in counts:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            write(Path(folder), steps)
            rows.append([steps, *pool.submit(_measure, Path(folder), steps).result(), best(steps)])
    header = ["Steps", "Import (s)", "Fit (s)", "Search (s)", "All (s)", "Memory (MB)"]
    header += ["Far end, solved (K)", f"Peak, solved (K; limit {LIMIT:g})", "The solver's own optimum (K)"]
    table("A transient of 1,520 nodes", header, [[*row[:6], *(f"{each:.2f}" for each in row[6:])] for row in rows])
    if rows[1:]:
        steps, seconds, memory = (rows[-1][column] / rows[-2][column] for column in (0, 4, 5))
        print(f"\n{steps:g} times the steps take {seconds:.1f} times the time and {memory:.1f} times the memory.")


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [10, 100])
