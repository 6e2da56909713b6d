"""The FMU back end, checked by FMPy on a graph with a closed form."""

import re
import struct
import sys
import zipfile
from dataclasses import replace

import fmpy
import numpy as np
import pytest
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu

from finefield.errors import FinefieldError
from finefield.exports import Constant, Exported, ExportedInput, ExportedResult, fmu
from finefield.numerics import graphs
from tests.exports.native import STRICT, compile_with, opened

BAD = '*/ <b a="&">]]>??/\\\n%s\x00'
KINDS = ["ModelExchange", "CoSimulation"]


def outputs(tracer):
    x = tracer.input("x", "n", 5)
    speed, length, fins, alloy, gauge = (x[:, k] for k in range(5))
    force = np.sqrt(speed) * length**2 + fins + 10 * alloy + gauge
    return {"force": force, BAD: (x[:, :1] * np.arange(6.0)).reshape(-1, 2, 3), "outside": speed > 5}


MODEL = Exported(
    graphs.traced(outputs),
    (
        ExportedInput("speed", "km/h", 1, 5, 4),
        ExportedInput("time", "°C", 0, 3, 2),
        ExportedInput("fins", "", 2, 9, 3, whole=True),
        ExportedInput("alloy", "", 0, 1, 1, ("Al 6061", BAD), (0, 1), True),
        ExportedInput("gauge", "mm", 0.5, 1.5, 0.5, values=(0.5, 1.5)),
    ),
    (
        ExportedResult("force", "kN", (), "The force"),
        ExportedResult(BAD, BAD, (2, 3), BAD),
        ExportedResult("outside", "", (), "", "outside"),
    ),
    (Constant("../cells", "", np.array([[0, 1], [1, 2]]), BAD),),
    ("Trained on 12 runs.", BAD),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    fmu.write(MODEL, path := tmp_path_factory.mktemp("fmu") / "-my fan.fmu")
    return path


def test_it_is_valid_and_describes_its_variables(path):
    assert validate_fmu(str(path)) == []
    described = fmpy.read_model_description(path)
    variables = described.modelVariables
    assert [(k.name, k.type, k.variability, k.unit, k.min, k.max, k.start) for k in variables[:5]] == [
        ("speed", "Real", "continuous", "km/h", "1.0", "5.0", "4.0"),
        ("time_2", "Real", "continuous", "°C", "0.0", "3.0", "2.0"),
        ("fins", "Integer", "discrete", None, "2", "9", "3"),
        ("alloy", "Enumeration", "discrete", None, None, None, "2"),
        ("gauge", "Real", "discrete", "mm", "0.5", "1.5", "0.5"),
    ]
    assert [(k.name, int(k.value)) for k in variables[3].declaredType.items] == [("Al_6061", 1), ("b_a_s", 2)]
    assert fmu.type_of(ExportedInput("fixed", "", 3, 3, 3)) == "DiscreteReal"
    assert [k.name for k in variables[5:8]] == ["force", "b_a_s[1,1]", "b_a_s[1,2]"]
    units = {each.name: each.baseUnit for each in described.unitDefinitions}
    assert (units["kN"].factor, units["kN"].kg, units["kN"].m, units["kN"].s) == (1000, 1, 1, -2)
    assert units["km/h"].factor == pytest.approx(1 / 3.6)
    assert units["°C"] is None  # a temperature has an offset, and a difference of two has none
    assert described.description.startswith('Trained on 12 runs. */ <b a="&">')
    with zipfile.ZipFile(path) as archive:
        page = archive.read("documentation/index.html").decode()
        assert archive.read("resources/cells.csv") == b"0,1\n1,2\n"
    assert "Trained on 12 runs." in page and "&lt;b" in page and "<b " not in page


@pytest.mark.parametrize("kind", KINDS)
def test_fmpy_simulates_it(path, kind):
    ramp = np.array([(0, 1), (1, 9)], dtype=[("time", float), ("speed", float)])
    starts = {"fins": 7, "alloy": 1}
    result = fmpy.simulate_fmu(path, fmi_type=kind, input=ramp, start_values=starts, output_interval=0.125)
    # FMPy gives a co-simulation its inputs at the start of each step, and records at the end.
    speed = 1 + 8 * (result["time"] if kind == "ModelExchange" else np.maximum(result["time"] - 0.125, 0))
    np.testing.assert_allclose(result["force"], 4 * np.sqrt(speed) + 7.5, 1e-14)
    np.testing.assert_allclose(result["b_a_s[2,1]"], 3 * speed, 1e-14)
    assert result["outside"].tolist() == (speed > 5).tolist()
    assert len(result) == 9 + (kind == "ModelExchange")  # the flag's change is one event


@pytest.mark.parametrize("kind", KINDS)
def test_directional_derivatives_and_states(path, kind):
    with opened(path, kind) as (unit, variables):
        force, field, speed, length = (variables[k].valueReference for k in ("force", "b_a_s[2,3]", "speed", "time_2"))
        assert unit.getDirectionalDerivative([field, force], [length, speed], [0.5, 3]) == pytest.approx([15, 4 + 3])
        saved = unit.serializeFMUState(unit.getFMUState())
        unit.setReal([speed], [9])
        assert unit.getReal([force, speed]) == [25.5, 9]
        unit.setFMUState(unit.deserializeFMUState(saved))
        assert unit.getReal([force]) == [21.5]
        assert unit.getInteger([variables["alloy"].valueReference]) == [2]


def test_a_wrong_call_is_an_error_and_no_value_is_a_warning(path):
    said = []
    with opened(path, logger=lambda *message: said.append(message[2])) as (unit, variables):
        force, fins, flag = (variables[name].valueReference for name in ("force", "fins", "outside"))
        for call in (
            lambda: unit.setReal([force], [1]),
            lambda: unit.setReal([fins], [1.5]),
            lambda: unit.getReal([flag + 1]),
            lambda: unit.getInteger([force]),
            lambda: unit.getBoolean([force]),
            lambda: unit.getDirectionalDerivative([force], [fins], [1]),
        ):
            with pytest.raises(FMICallException):
                call()
        unit.setReal([0], [-1])
        assert np.isnan(unit.getReal([force])[0])
    assert said == [3] * 6 + [1]


def test_every_platforms_binary_names_every_function_of_the_standard(path):

    with open(fmpy.__path__[0] + "/c-code/fmi2Functions.h") as file:
        functions = {name.encode() for name in re.findall(r"FMI2_Export +\w+TYPE +(\w+);", file.read())}
    assert len(functions) == 44
    with zipfile.ZipFile(path) as archive:
        libraries = {name.split("/")[1]: archive.read(name) for name in archive.namelist() if "binaries/" in name}
    magic, count, *table = struct.unpack_from(">12I", universal := libraries.pop("darwin64"))
    assert (magic, count, table[0], table[5]) == (0xCAFEBABE, 2, 0x1000007, 0x100000C)
    libraries["intel"], apple = (universal[start:][:size] for start, size in (table[2:4], table[7:9]))
    assert apple == libraries["aarch64-darwin"]
    starts = {"win64": b"MZ", "linux64": b"\x7fE", "aarch64-darwin": b"\xcf\xfa", "intel": b"\xcf\xfa"}
    assert {name: library[:2] for name, library in libraries.items()} == starts
    for library in libraries.values():
        assert functions <= set(re.findall(rb"(fmi2\w+)\0", library))


def test_the_source_compiles_alone_and_takes_a_prefix(path, tmp_path):
    (source,) = fmpy.read_model_description(path).buildConfigurations[0].sourceFileSets[0].sourceFiles
    folder = fmpy.extract(path, tmp_path)
    compile_with("gcc", *STRICT, "-DFMI2_FUNCTION_PREFIX=fan_", "-c", f"sources/{source}", "-o", "fan.o", cwd=folder)
    assert b"fan_fmi2DoStep" in (tmp_path / "fan.o").read_bytes()


def test_another_tools_fmu_is_not_replaced(path, tmp_path):
    with zipfile.ZipFile(theirs := tmp_path / "plant.fmu", "w") as archive:
        archive.writestr("modelDescription.xml", '<fmiModelDescription generationTool="Other"/>')
    with pytest.raises(FinefieldError, match="Finefield did not write it"):
        fmu.write(MODEL, theirs)
    assert not fmu._is_foreign(path)


def test_a_failure_says_what_to_do_and_leaves_the_earlier_file(tmp_path, monkeypatch):
    (path := tmp_path / "fan.fmu").write_text("earlier")
    vast = replace(MODEL, results=(replace(MODEL.results[1], shape=(1000, 1000)), MODEL.results[2]))
    with pytest.raises(FinefieldError, match="1,000,001 separate outputs"):
        fmu.write(vast, path)
    monkeypatch.setattr(fmu.binaries, "_COMPILE", "-no-such-option")
    with pytest.raises(FinefieldError, match=r"could not build the FMU.*no-such-option"):
        fmu.write(MODEL, path)
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(FinefieldError, match=r"finefield\[fmu\]\. Install it with: .*pip install .*ziglang$"):
        fmu.write(MODEL, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
