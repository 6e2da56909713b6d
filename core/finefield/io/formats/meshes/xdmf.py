"""XDMF, whose XML names the HDF5 or binary files that hold its numbers."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from finefield.io.formats.meshes import containers
from finefield.io.formats.meshes.datasets import Converter
from finefield.io.formats.meshes.plan import MeshFormat, ReadingPlan, TimeStep
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import Source

_SIGNATURE = re.compile(rb"(?s)[^<]{0,8}<(?:.{0,4000}?<)?Xdmf[\s>]")
_DEEPEST = 4
_INCLUDE = "http://www.w3.org/2001/XInclude"
ElementTree.register_namespace("xi", _INCLUDE)


def _tree(source: Source) -> ElementTree.Element:
    with source.damage("XDMF"):
        return ElementTree.fromstring(source.head(source.size))


def _attribute(element: ElementTree.Element, name: str) -> str:
    return next((value for key, value in element.items() if key.lower() == name), "")


def _heavy(element: ElementTree.Element) -> tuple[str, str]:
    """The file that an element's numbers are in, if any, and the rest of its address."""
    kind, text = _attribute(element, "format").upper(), "".join(element.itertext()).strip()
    if kind in ("", "XML") or len(element) or _attribute(element, "reference"):
        return "", ""
    if kind == "BINARY":
        return text, ""
    name, _, inside = text.rpartition(":")
    return name.removeprefix("FILE:") or text, f":{inside}"


def _names(source: Source, upload: Upload) -> list[str]:
    return list(dict.fromkeys(filter(None, (each.get("href") or _heavy(each)[0] for each in _tree(source).iter()))))


def _plan(source: Source, upload: Upload) -> ReadingPlan:
    files: dict[str, Source] = {}
    _rewrite(source, upload, files, {}, 0)
    return ReadingPlan(files, _read)


def _rewrite(source: Source, upload: Upload, files: dict[str, Source], copies: dict[str, str], depth: int) -> str:
    """Add the XML with the name of each file's copy in place of its own, so that VTK can open no other."""
    if depth == _DEEPEST:
        raise source.error("its files include each other too deeply. Export it again.")
    own = copies[source.name] = f"{len(copies)}.xmf"
    root = _tree(source)
    for element in root.iter():
        if element.tag.endswith("/XInclude}include"):  # DOLFINx spells the namespace with https, and VTK then crashes
            element.tag = f"{{{_INCLUDE}}}include"
        if _attribute(element, "itemtype") == "FiniteElementFunction":
            raise source.error("this is a FEniCS checkpoint. Save the function with write, not write_checkpoint.")
        sizes = [int(size) for size in re.findall(r"\d+", _attribute(element, "dimensions"))]
        source.check_unpacked(8 * math.prod(sizes))
        if element.tag == "Topology" and "mesh" in " ".join(element.attrib.values()).lower():
            source.check_points(math.prod(sizes))
        name, inside = _heavy(element)
        if href := element.get("href"):
            other = upload.need(source, href)
            element.set("href", copies.get(other.name) or _rewrite(other, upload, files, copies, depth + 1))
        elif name:
            other = upload.need(source, name)
            if other.name not in copies:
                copies[other.name] = f"{len(copies)}.{'h5' if inside else 'bin'}"
                files[copies[other.name]] = other
            element.text = copies[other.name] + inside
        elif len(element) and element.tag in ("DataItem", "DataStructure") and (element.text or "").strip():
            raise source.error("a DataItem holds both text and other items. In ParaView, save the data as VTU.")
        element.attrib.pop("{http://www.w3.org/XML/1998/namespace}base", None)
    files[own] = Source.of(ElementTree.tostring(root, xml_declaration=True), source.name)
    return own


def _read(source: Source, folder: Path) -> Iterator[TimeStep]:
    """VTK keeps the arrays of a grid with its cached mesh, and they reappear on any grid that shares the mesh."""
    from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

    def opened() -> Any:
        reader = vtkXdmfReader()
        reader.SetFileName(str(folder / "0.xmf"))
        return reader

    for path in folder.glob("*.h5"):
        containers.check_hdf5(source, path)
    grids = ElementTree.parse(folder / "0.xmf").findall("Domain/Grid")
    declared = {grid.get("Name", ""): _arrays(grid) for grid in grids}
    uneven = any(len({_arrays(step) for step in grid.findall("Grid")}) > 1 for grid in grids)
    for step in Converter(source).steps(opened(), afresh=opened if uneven else None):
        blocks = []
        for block in step.blocks:
            own = declared.get(block.name.partition("/")[0]) if len(grids) > 1 else None
            strays = frozenset() if own is None else frozenset().union(*declared.values()) - own
            blocks.append(block.keeping(partial(_is_own, own or frozenset(), strays)))
        yield replace(step, blocks=blocks)


def _arrays(grid: ElementTree.Element) -> frozenset[str]:
    return frozenset(_attribute(each, "name") for each in grid.iter("Attribute"))


def _is_own(own: frozenset[str], strays: frozenset[str], name: str) -> bool:
    return name in own or strays.isdisjoint((name, name.rpartition("_")[0]))


XDMF = MeshFormat("xdmf", "XDMF", lambda source, head: bool(_SIGNATURE.match(head)), _plan, _names)
