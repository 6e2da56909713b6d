"""`finefield export`."""

import re
from pathlib import Path
from typing import Annotated

from finefield.cli.common import AsJson, Method, ProjectFile, chosen_emulator, emit, option
from finefield.errors import FinefieldError

# An equals sign within brackets or quotes is part of the quantity, as in at(T, x=0.5).
_NAMED = re.compile(r"""([^=(\[<>"'`]+)=(.+)""", re.DOTALL)


def command(
    project: ProjectFile,
    out: Annotated[Path, option("--out", "-o", metavar="FILE", help="The file to write: .fmu, .c, .py, .m or .onnx.")],
    quantity: Annotated[
        list[str] | None,
        option("--quantity", "-q", metavar="[NAME=]QUANTITY", help='Such as "peak=max(T)". Repeatable.'),
    ] = None,
    field: Annotated[
        list[str] | None, option("--field", metavar="OUTPUT", help="Give this output at every point. Repeatable.")
    ] = None,
    method: Method = None,
    as_json: AsJson = False,
) -> None:
    """Write the emulator as an FMU, or as C, Python, MATLAB or ONNX, to run without Finefield."""
    import pandas as pd

    from finefield import exports
    from finefield.io.project import read
    from finefield.io.validations import validations_of

    emulator = chosen_emulator(stored := read(project), method)
    validation = validations_of(stored, emulator)
    model = exports.exported(emulator, _quantities(quantity) if quantity else None, field or (), validation)
    paths = exports.write(model, out)
    inputs = pd.DataFrame([(each.name, each.unit) for each in model.inputs], columns=["input", "unit"])
    rows = [(each.name, each.unit, each.shape, each.meaning) for each in model.results]
    results = pd.DataFrame(rows, columns=["result", "unit", "shape", "meaning"])
    size = sum(path.stat().st_size for path in paths)
    emit(
        as_json,
        {"files": paths, "method": emulator.method, "bytes": size, "inputs": inputs, "results": results},
        *model.about,
        f"It takes {', '.join(inputs['input'])}.",
        f"It gives {', '.join(results['result'])}.",
        f"Wrote {' and '.join(map(str, paths))} ({size / 1e6:,.2f} MB). Share the model as you would the data.",
        *(
            []
            if validation
            else ["For the file to state a measured accuracy, run `finefield validate` and export again."]
        ),
    )


def _quantities(given: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given:
        named = _NAMED.match(text)
        name, expression = map(str.strip, named.groups() if named else (text, text))
        if found.setdefault(name, expression) != expression:
            raise FinefieldError(f"Two quantities are called '{name}'. Give each a name of its own.")
    return found
