"""modelDescription.xml, and the page that says what the model is."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib.metadata import version
from xml.etree import ElementTree as xml

import numpy as np

from finefield.exports.description import allowed
from finefield.exports.model import Exported, ExportedInput, ExportedResult
from finefield.exports.names import identifiers
from finefield.units import in_base_units

_RESERVED = {"time", "der"}
_LARGEST_INTEGER = 2**31 - 1


def type_of(column: ExportedInput) -> str:
    """A choice among numbers is no enumeration, in which 2 would mean the second of them."""
    if column.words:
        return "Enumeration"
    if column.whole and max(-column.low, column.high) <= _LARGEST_INTEGER:
        return "Integer"
    # The runs show no slope along an input that they never varied, and a discrete one has none to ask for.
    return "DiscreteReal" if column.values or column.whole or column.low == column.high else "Real"


def description(model: Exported, identifier: str, guid: str) -> bytes:
    root = _element(
        None,
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=identifier,
        guid=guid,
        description=" ".join(model.about),
        generationTool=f"Finefield {version('finefield')}",
        variableNamingConvention="structured",
        numberOfEventIndicators=0,
    )
    for kind, own in ("ModelExchange", {}), ("CoSimulation", {"canHandleVariableCommunicationStepSize": "true"}):
        able = ["canNotUseMemoryManagementFunctions", "canGetAndSetFMUstate", "canSerializeFMUstate"]
        flags = own | dict.fromkeys([*able, "providesDirectionalDerivative"], "true")
        sources = _element(_element(root, kind, modelIdentifier=identifier, **flags), "SourceFiles")
        _element(sources, "File", name=f"{identifier}.c")
    units, types = _element(root, "UnitDefinitions"), _element(root, "TypeDefinitions")
    categories = _element(root, "LogCategories")
    for name in "logStatusWarning", "logStatusError":
        _element(categories, "Category", name=name)
    _element(root, "DefaultExperiment", startTime=0, stopTime=1)

    variables = _element(root, "ModelVariables")
    for name, record in _named(model):
        if isinstance(record, ExportedInput):
            _input(variables, types, name, record)
        else:
            _outputs(variables, name, record)
    for name in sorted({each.get("unit", "") for each in variables.iter("Real")} - {""}):
        unit = _element(units, "Unit", name=name)
        if base := in_base_units(name):
            _element(unit, "BaseUnit", factor=base[0], **base[1])
    structure = _element(root, "ModelStructure")
    for kind in "Outputs", "InitialUnknowns":
        unknowns = _element(structure, kind)
        for index in range(len(model.inputs), len(variables)):  # with no list of dependencies, each has them all
            _element(unknowns, "Unknown", index=index + 1)
    for empty in [each for each in (units, types) if not len(each)]:
        root.remove(empty)
    xml.indent(root)
    return xml.tostring(root, "UTF-8", xml_declaration=True)


def documentation(model: Exported, identifier: str, files: list[str]) -> bytes:
    """`files` are those that hold the model's constants."""

    def table(title: str, rows: Sequence[Sequence[str]]) -> str:
        cells = ("".join(f"<td>{escape(_printable(cell))}</td>" for cell in row) for row in rows)
        return f"<h2>{title}</h2>\n<table>\n" + "".join(f"<tr>{row}</tr>\n" for row in cells) + "</table>\n"

    inputs, outputs = [], []
    for name, each in _named(model):
        if isinstance(each, ExportedInput):
            inputs.append((name, each.name, each.unit, allowed(each, 1)))
        else:
            outputs.append((name + (str(list(each.shape)) if each.shape else ""), each.name, each.unit, each.meaning))
    constants = [(file, each.name, each.unit, each.meaning) for file, each in zip(files, model.constants, strict=True)]
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{identifier}</title>\n'
        "<style>body { font-family: sans-serif } td { padding-right: 2em }</style>\n"
        f"<h1>{identifier}</h1>\n"
        + "".join(f"<p>{escape(_printable(sentence))}</p>\n" for sentence in model.about)
        + "<p>The model has no states, so its outputs follow its inputs at once. Arrays count from 1.</p>\n"
        + table("Inputs", inputs)
        + table("Outputs", outputs)
        + (table("Files", constants) if constants else "")
    ).encode()


def _named(model: Exported) -> Iterator[tuple[str, ExportedInput | ExportedResult]]:
    """The results choose first, so that an input called "outside" does not take the flag's name."""
    names = identifiers([each.name for each in model.results] + [each.name for each in model.inputs], _RESERVED)
    yield from zip(names[len(model.results) :], model.inputs, strict=True)
    yield from zip(names, model.results, strict=False)


def _input(variables: xml.Element, types: xml.Element, name: str, column: ExportedInput) -> None:
    kind, unit = type_of(column), f" ({column.unit})" if column.unit else ""
    variable = _variable(variables, name, f"{column.name}{unit}: {allowed(column, 1)}", "input", kind == "Real")
    if kind == "Enumeration":
        declared = f"{name}__choices"  # no variable's name has two underscores together
        items = _element(_element(types, "SimpleType", name=declared), kind)
        for number, (item, word) in enumerate(zip(identifiers(column.words), column.words, strict=True), 1):
            _element(items, "Item", name=item, value=number, description=word)
        _element(variable, kind, declaredType=declared, start=int(column.default) + 1)
    else:
        cast = int if kind == "Integer" else float
        # An importer refuses a start outside the range, and a range can be narrowed to less than the runs'.
        low, high = min(column.low, column.default), max(column.high, column.default)
        limits = {"min": cast(low), "max": cast(high), "start": cast(column.default)}
        _element(variable, kind.removeprefix("Discrete"), unit="" if kind == "Integer" else column.unit, **limits)


def _outputs(variables: xml.Element, name: str, result: ExportedResult) -> None:
    meaning = f"{result.name}: {result.meaning}"
    if result.kind == "outside":
        _element(_variable(variables, name, meaning, "output", False), "Boolean")
        return
    for place in np.ndindex(result.shape):
        entry = f"[{','.join(str(k + 1) for k in place)}]" if place else ""
        variable = _variable(variables, name + entry, "" if any(place) else meaning, "output", True)
        _element(variable, "Real", unit=result.unit)


def _variable(variables: xml.Element, name: str, meaning: str, causality: str, continuous: bool) -> xml.Element:
    return _element(
        variables,
        "ScalarVariable",
        name=name,
        valueReference=len(variables),
        description=meaning,
        causality=causality,
        variability="continuous" if continuous else "discrete",
    )


def _element(parent: xml.Element | None, tag: str, **attributes: object) -> xml.Element:
    """An attribute with no text is left out."""
    texts = {name: text for name, value in attributes.items() if (text := _printable(str(value)))}
    return xml.Element(tag, texts) if parent is None else xml.SubElement(parent, tag, texts)


def _printable(text: str) -> str:
    """XML cannot hold most control characters, even as references."""
    return (text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)).strip()
