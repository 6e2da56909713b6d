"""Small cases for real solvers: a lid-driven cavity for OpenFOAM and a cantilever for CalculiX."""

import itertools
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

needs_openfoam = pytest.mark.skipif(
    not (shutil.which("blockMesh") and os.environ.get("WM_PROJECT_DIR")),
    reason="OpenFOAM is not installed, or its environment is not loaded",
)


def run(folder, *command):
    """As OpenFOAM's run scripts do, with the output in log.NAME."""
    with (folder / f"log.{command[0]}").open("w") as log:
        subprocess.run(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT, check=True, timeout=120)


def dictionary(path, text, kind="dictionary"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"FoamFile {{ version 2.0; format ascii; class {kind}; object {path.name}; }}\n{text}\n")


def cavity(folder, cells=(4, 3), lid=1.0, nu=0.01, steady=False, control=""):
    """A square of side 0.1 m and thickness 0.01 m, whose lid slides. A transient case is written at 0.01 and 0.02 s."""
    corners = " ".join(f"({x} {y} {z})" for z in (0, 0.01) for x, y in ((0, 0), (0.1, 0), (0.1, 0.1), (0, 0.1)))
    dictionary(
        folder / "system/blockMeshDict",
        f"""vertices ({corners});
        blocks (hex (0 1 2 3 4 5 6 7) ({cells[0]} {cells[1]} 1) simpleGrading (1 1 1));
        boundary (lid {{ type wall; faces ((3 7 6 2)); }} walls {{ type wall; faces ((0 4 7 3) (2 6 5 1) (1 5 4 0)); }}
                  sides {{ type empty; faces ((0 3 2 1) (4 5 6 7)); }});""",
    )
    steps = "deltaT 1; endTime 2000; writeInterval 25;" if steady else "deltaT 0.005; endTime 0.02; writeInterval 2;"
    dictionary(
        folder / "system/controlDict",
        f"""application {"simpleFoam" if steady else "icoFoam"}; startFrom startTime; startTime 0; stopAt endTime;
        writeControl timeStep; {steps} {control}""",
    )
    dictionary(
        folder / "system/fvSchemes",
        f"""ddtSchemes {{ default {"steadyState" if steady else "Euler"}; }} gradSchemes {{ default Gauss linear; }}
        divSchemes {{ default Gauss linear; }} laplacianSchemes {{ default Gauss linear orthogonal; }}
        interpolationSchemes {{ default linear; }} snGradSchemes {{ default orthogonal; }}""",
    )
    dictionary(
        folder / "system/fvSolution",
        f"""solvers {{ "p.*" {{ solver PCG; preconditioner DIC; tolerance 1e-9; relTol 0; }}
                       U {{ solver smoothSolver; smoother symGaussSeidel; tolerance 1e-9; relTol 0; }} }}
        PISO {{ nCorrectors 2; pRefCell 0; pRefValue 0; }}
        SIMPLE {{ consistent yes; pRefCell 0; pRefValue 0; residualControl {{ p 1e-5; U 1e-5; }} }}
        {"relaxationFactors { equations { U 0.9; } }" * steady}""",
    )
    dictionary(folder / "system/decomposeParDict", "numberOfSubdomains 2; method simple; coeffs { n (2 1 1); }")
    dictionary(folder / "constant/transportProperties", f"transportModel Newtonian; nu {nu};")
    dictionary(folder / "constant/turbulenceProperties", "simulationType laminar;")
    dictionary(
        folder / "0/U",
        f"""dimensions [0 1 -1 0 0 0 0]; internalField uniform (0 0 0); boundaryField {{
        lid {{ type fixedValue; value uniform ({lid} 0 0); }} walls {{ type noSlip; }} sides {{ type empty; }} }}""",
        "volVectorField",
    )
    dictionary(
        folder / "0/p",
        """dimensions [0 2 -2 0 0 0 0]; internalField uniform 0;
        boundaryField { "lid|walls" { type zeroGradient; } sides { type empty; } }""",
        "volScalarField",
    )
    run(folder, "blockMesh")


_CORNERS = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0), (0, 0, 2), (2, 0, 2), (2, 2, 2), (0, 2, 2)]
# For each kind: the elements that fill a box, by its corners, and the edges that have a node at their middle.
_SOLIDS = {
    "C3D8": ([range(8)], ""),
    "C3D20": ([range(8)], "01 12 23 30 45 56 67 74 04 15 26 37"),
    "C3D15": ([(0, 1, 2, 4, 5, 6), (0, 2, 3, 4, 6, 7)], "01 12 20 34 45 53 03 14 25"),
    "C3D10": ([(0, a, b, 6) for a, b in itertools.pairwise((1, 2, 3, 7, 4, 5, 1))], "01 12 20 03 13 23"),
}
STATIC = "*STEP\n*STATIC\n{load}\n*NODE FILE\nU\n*EL FILE\nS\n*NODE PRINT,NSET=ALL\nU\n*END STEP\n"


def cantilever(folder, cells=(2, 1, 1), element="C3D20", force=100.0, modulus=210e3, steps=STATIC, name="beam"):
    """A bar of 100 x 10 x 10 mm, held at x = 0, whose own weight is `force`. Gives each node's place by its number."""
    numbers, elements = {}, []
    for box, corners in itertools.product(np.ndindex(*cells), _SOLIDS[element][0]):
        places = [2 * np.array(box) + _CORNERS[corner] for corner in corners]
        places += [(places[int(a)] + places[int(b)]) // 2 for a, b in _SOLIDS[element][1].split()]
        elements.append([numbers.setdefault(tuple(place), 3 * len(numbers) + 5) for place in places])
    nodes = {number: np.array(place) * (50, 5, 5) / cells for place, number in numbers.items()}
    lines = ["*NODE,NSET=ALL", *(f"{number},{x:g},{y:g},{z:g}" for number, (x, y, z) in nodes.items())]
    lines.append(f"*ELEMENT,TYPE={element},ELSET=BAR")
    for number, own in enumerate(elements, start=1):
        lines.append(",\n".join(",".join(map(str, part)) for part in ([number, *own[:15]], own[15:]) if part))
    lines += ["*NSET,NSET=HELD", *(f"{number}," for number, place in nodes.items() if not place[0])]
    lines += ["*MATERIAL,NAME=STEEL", "*ELASTIC", f"{modulus},0.3", "*DENSITY", "8e-9"]
    lines += ["*SOLID SECTION,ELSET=BAR,MATERIAL=STEEL", "*BOUNDARY", "HELD,1,3"]
    folder.mkdir(parents=True, exist_ok=True)
    load = f"*DLOAD\nBAR,GRAV,{force / 8e-5:g},0,0,-1"
    (folder / f"{name}.inp").write_text("\n".join([*lines, steps.format(load=load)]))
    run(folder, "ccx", name)
    return nodes


def foam_values(path):
    """The cells' values, straight from the text of a field's file."""
    listed = re.search(r"(?s)internalField\s+nonuniform\s+List<\w+>\s*(\d+)(.*?);", path.read_text())
    return np.array(re.findall(r"[-+.\de]+", listed[2]), float).reshape(int(listed[1]), -1)


def printed_displacements(folder):
    """By node, from the listing that CalculiX prints beside its results, and the nodes' places from its input."""
    places = re.findall(r"(?m)^(\d+),(.*)", (folder / "beam.inp").read_text().partition("*ELEMENT")[0])
    moves = dict(
        re.findall(r"(?m)^ +(\d+)((?: +\S+E\S+){3})$", (folder / "beam.dat").read_text().partition("E I G")[0])
    )
    return np.array([[*place.split(","), *moves[node].split()] for node, place in places], float)
