"""Makes the archives beside this file: `python -m tests.formats.written.make [openfoam] [calculix] [gmsh] [groups]`.

Each holds what a real program wrote from our inputs: OpenFOAM v2412, CalculiX 2.20 and Gmsh 4.15 (its Python package).
The other archives have scripts of their own.
"""

import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from tests.formats.programs import STATIC, cantilever, cavity, dictionary, run


def openfoam(top):
    """One flow, written in each way. OpenFOAM's own cell centres and volumes are fields too, to check ours by."""
    extra = "functions { c { type writeCellCentres; libs (fieldFunctionObjects); writeControl writeTime; } }"
    ways = {"text": "", "binary": "writeFormat binary;", "gzip": "writeCompression on;", "decomposed": ""}
    for name, control in ways.items():
        cavity(top / name, control=control)
        run(top / name, "icoFoam")
    run(top / "decomposed", "decomposePar", "-time", "0:")
    for time in ("0.01", "0.02"):
        shutil.rmtree(top / "decomposed" / time)
    exports = {
        "vtk": ["foamToVTK"],
        "legacy": ["foamToVTK", "-legacy"],
        "ensight": ["foamToEnsight"],
        "ensight-text": ["foamToEnsight", "-ascii"],
    }
    for name, command in exports.items():
        run(top / "text", *command)
        shutil.move(top / "text" / ("VTK" if command[0] == "foamToVTK" else "EnSight"), top / name)
    forces = "f { type forces; libs (forces); patches (lid); rho rhoInf; rhoInf 1; CofR (0 0 0); }"
    cavity(top / "steady", steady=True, control=extra.replace("{", "{ " + forces, 1))
    run(top / "steady", "simpleFoam")

    split = shutil.copytree(top / "text", top / "regions")
    boxes = {"left": "(0 0 0) (0.05 1 1)", "right": "(0.05 0 0) (1 1 1)"}
    zones = (
        f"{{ name {name}; type cellZoneSet; action new; source boxToCell; box {box}; }}" for name, box in boxes.items()
    )
    dictionary(split / "system/topoSetDict", f"actions ({' '.join(zones)});")
    run(split, "topoSet")
    for time in ("0.01", "0.02"):
        control = split / "system/controlDict"
        control.write_text(re.sub(r"startTime [\d.]+;", f"startTime {time};", control.read_text()))
        run(split, "splitMeshRegions", "-cellZones", "-overwrite")
        for name in ("U", "p", "phi", "cellToRegion"):
            (split / time / name).unlink(missing_ok=True)

    dual = top / "polyhedra"
    cavity(dual, cells=(2, 2), control=extra)
    mesh = dual / "system/blockMeshDict"
    mesh.write_text(mesh.read_text().replace("2 2 1", "2 2 2").replace("empty", "wall").replace("(1 1 1)", "(3 1 1)"))
    run(dual, "blockMesh")
    shutil.rmtree(dual / "0")
    run(dual, "polyDualMesh", "80", "-overwrite", "-splitAllFaces")
    (dual / "1").mkdir()
    for function in ("writeCellCentres", "writeCellVolumes"):
        run(dual, "postProcess", "-func", function, "-time", "1")


def calculix(top):
    for element in ("C3D8", "C3D10", "C3D15", "C3D20"):
        cantilever(top / element, element=element)
    cantilever(top / "binary", steps=STATIC.replace("NODE FILE", "NODE OUTPUT").replace("EL FILE", "ELEMENT OUTPUT"))
    cantilever(top / "increments", steps=STATIC.replace("*STEP\n*STATIC", "*STEP,NLGEOM\n*STATIC,DIRECT\n0.5,1"))
    cantilever(top / "modes", steps=STATIC + "*STEP\n*FREQUENCY\n3\n*NODE FILE,NSET=HELD\nU\n*EL FILE\n*END STEP\n")
    design = "*DESIGN VARIABLES,TYPE=COORDINATE\nALL\n"
    gradient = "*STEP\n*SENSITIVITY\n*DESIGN RESPONSE,NAME=M\nMASS\n*NODE FILE\nSEN\n*END STEP\n"
    cantilever(top / "sensitivity", steps=design + STATIC + gradient)


def gmsh(top):
    """T = (1 + t) (x + 10 y + 100 z) in a box of 1 x 2 x 3, at the nodes, and C the same at the cells' centroids."""
    import gmsh

    gmsh.initialize()
    gmsh.option.setNumber("General.Terminal", 0)
    gmsh.model.occ.addBox(0, 0, 0, 1, 2, 3)
    gmsh.model.occ.synchronize()
    gmsh.option.setNumber("Mesh.MeshSizeMin", 3)
    gmsh.option.setNumber("Mesh.ElementOrder", 2)
    gmsh.model.mesh.generate(3)
    nodes, places, _ = gmsh.model.mesh.getNodes()
    cells = gmsh.model.mesh.getElementsByType(11)[0]
    centres = gmsh.model.mesh.getBarycenters(11, -1, False, True)
    views = {"T": ("NodeData", nodes, places), "C": ("ElementData", cells, centres)}
    for name, (kind, tags, at) in views.items():
        view = gmsh.view.add(name)
        for step, time in enumerate((0, 0.5)):
            values = (1 + time) * np.reshape(at, (-1, 3)) @ (1, 10, 100)
            gmsh.view.addHomogeneousModelData(view, step, "", kind, tags, values, time)
    for version, binary in ((2.2, 0), (2.2, 1), (4.1, 0), (4.1, 1)):
        gmsh.option.setNumber("Mesh.MshFileVersion", version)
        gmsh.option.setNumber("Mesh.Binary", binary)
        for index, view in enumerate(gmsh.view.getTags()):
            gmsh.option.setNumber("PostProcessing.SaveMesh", not index)
            gmsh.view.write(view, str(top / f"{version}{'-binary' * binary}.msh"), append=bool(index))

    # One element of each kind in its reference shape, with T at each of the element's own nodes.
    for kind in (9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 21):
        gmsh.clear()
        _, dimension, _, count, places, _ = gmsh.model.mesh.getElementProperties(kind)
        places, tags = np.pad(places.reshape(count, -1), ((0, 0), (0, 3 - dimension))), 100 - np.arange(count)
        entity = gmsh.model.addDiscreteEntity(dimension)
        gmsh.model.mesh.addNodes(dimension, entity, tags, places.ravel())
        gmsh.model.mesh.addElementsByType(entity, kind, [7], tags)
        view = gmsh.view.add("T")
        gmsh.view.addModelData(view, 0, "", "ElementNodeData", [7], [places @ (1, 10, 100)])
        gmsh.option.setNumber("PostProcessing.SaveMesh", 1)
        gmsh.option.setNumber("Mesh.Binary", kind % 2)
        gmsh.view.write(view, str(top / f"type-{kind}.msh"))
    gmsh.finalize()


def groups(top):
    """A base of 4 x 2 x 1 with a fin of 1 x 2 x 3 on it, in Gmsh's physical groups, one of which holds the others.

    T = x + 10 y + 100 z at the nodes, and C is 1 in the base and 2 in the fin.
    """
    import gmsh

    gmsh.initialize()
    gmsh.option.setNumber("General.Terminal", 0)
    model = gmsh.model
    model.occ.fragment([(3, model.occ.addBox(0, 0, 0, 4, 2, 1))], [(3, model.occ.addBox(1, 0, 1, 1, 2, 3))])
    model.occ.synchronize()

    def within(dimension, *box):
        return [tag for _, tag in model.getEntitiesInBoundingBox(*np.add(box, np.repeat([-0.01, 0.01], 3)), dimension)]

    root = within(2, 1, 0, 1, 2, 2, 1)
    for name, dimension, tags in (
        ("base", 3, [1]),
        ("fin", 3, [2]),
        ("solid", 3, [1, 2]),
        ("heated face", 2, within(2, 0, 0, 0, 4, 2, 0)),
        ("wetted", 2, [tag for tag in within(2, 1, 0, 1, 2, 2, 4) if tag not in root]),
        ("root", 2, root),
        ("", 1, within(1, 0, 0, 0, 4, 0, 0)),
        ("sensor", 0, within(0, 2, 2, 4, 2, 2, 4)),
    ):
        model.addPhysicalGroup(dimension, tags, -1 if name else 70, name)
    gmsh.option.setNumber("Mesh.MeshSizeMin", 1.5)
    model.mesh.generate(3)
    nodes, places, _ = model.mesh.getNodes()
    cells = [model.mesh.getElementsByType(4, tag)[0] for tag in (1, 2)]
    views = {
        "T": ("NodeData", nodes, places.reshape(-1, 3) @ (1, 10, 100)),
        "C": ("ElementData", np.concatenate(cells), np.repeat([1.0, 2.0], list(map(len, cells)))),
    }
    for name, (kind, tags, values) in views.items():
        gmsh.view.addHomogeneousModelData(gmsh.view.add(name), 0, "", kind, tags, values)
    for version, binary in ((2.2, 0), (2.2, 1), (4.0, 0), (4.1, 0), (4.1, 1)):
        gmsh.option.setNumber("Mesh.MshFileVersion", version)
        gmsh.option.setNumber("Mesh.Binary", binary)
        for index, view in enumerate(gmsh.view.getTags()):
            gmsh.option.setNumber("PostProcessing.SaveMesh", not index)
            gmsh.view.write(view, str(top / f"{version}{'-binary' * binary}.msh"), append=bool(index))
    gmsh.finalize()


if __name__ == "__main__":
    for make in (each for each in (openfoam, calculix, gmsh, groups) if each.__name__ in sys.argv):
        with tempfile.TemporaryDirectory() as folder:
            make(Path(folder))
            with zipfile.ZipFile(
                Path(__file__).with_name(f"{make.__name__}.zip"), "w", zipfile.ZIP_DEFLATED
            ) as archive:
                for path in sorted(Path(folder).rglob("*")):
                    if path.is_file() and not path.name.startswith("log."):  # logs name the computer
                        archive.write(path, path.relative_to(folder))
