"""Rewrite docs/api.md, below its mark, from the docstrings of the public names: `python docs/build_api.py`."""

import inspect
import re
import textwrap
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

PAGE = Path(__file__).with_name("api.md")
MARK = "<!-- Built from the docstrings. Edit those, and run: python docs/build_api.py -->\n"

# Under each heading, a function or class with its methods. A result's class is named with its module.
CONTENTS = {
    "Study": [
        "Study from_arrays empty with_runs with_failures with_test with_level without_level set_aside restore renamed"
        " with_units with_costs with_kinds with_rules with_noise subset noise outside worst_fit",
        "Mesh of",
        "Field",
        "example",
    ],
    "Importing": ["import_study", "add_runs", "Recipe from_json to_json"],
    "Emulator": [
        "fit",
        "Emulator predict gradient",
        "emulators:Prediction",
        "emulators:OutputPrediction interval",
        "define",
    ],
    "Validating": [
        "validate",
        "analysis.scoreboard:Validation verdict calibration run_errors held_out",
        "learning_curves",
    ],
    "Optimising": ["optimize", "optimization:OptimizationResult"],
    "Analysing": [
        "sensitivity",
        "analysis.sensitivity:Sensitivity",
        "sensitivity_map",
        "propagate",
        "Scatter",
        "analysis.scatter:Spread",
        "spread_map",
        "calibrate",
        "analysis.calibration:Posterior interval",
    ],
    "Next runs": ["suggest", "advice:Advice"],
    "Running simulations": [
        "runners:Runner of",
        "runners:run_designs",
        "runners:run_next",
        "runners:learn",
        "runners:stack",
        "runners:retry_failed",
        "runners:confirm",
        "runners:confirmed",
        "runners:refine",
        "runners:Standings of",
        "progress:Progress",
        "runners:Tally",
    ],
    "Files": ["save", "load", "export"],
    "Errors": ["FinefieldError"],
}


def named(entries: list[str]) -> dict[str, Any]:
    """The functions, classes and methods of one heading, by their titles."""
    found = {}
    for path, *methods in map(str.split, entries):
        module, _, name = path.rpartition(":")
        owner = resolve_name(f"finefield.{module}:{name}" if module else f"finefield:{name}")
        found[{"": "ff.", "runners": "runners."}.get(module, "") + name] = owner
        found |= {f"{name}.{method}": getattr(owner, method) for method in methods}
    return found


def sections(item: Any) -> dict[str, str]:
    """A NumPy docstring's text by heading. The opening paragraphs are under ""."""
    parts = ["", *re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(item) or "", flags=re.MULTILINE)]
    return {heading: text.strip() for heading, text in zip(parts[::2], parts[1::2], strict=True)}


def entries(section: str) -> dict[str, str]:
    """A section's indented descriptions, by the names above each."""
    pairs = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", section) if entry)
    return {names: textwrap.dedent(text).strip() for names, _, text in pairs}


def parameters(item: Any) -> list[inspect.Parameter]:
    given = inspect.signature(item).parameters.values()
    return [each.replace(annotation=each.empty) for each in given if each.name != "self"]


def _call(title: str, item: Any) -> str:
    """A dataclass's defaults are left out, as they are records too."""
    shown = [each.replace(default=each.empty) if inspect.isclass(item) else each for each in parameters(item)]
    call = title + str(inspect.Signature(shown)).replace("'", '"')
    return "```text\n" + textwrap.fill(call, 110, subsequent_indent="    ", break_on_hyphens=False) + "\n```"


def _listed(section: str) -> str:
    return "\n".join(
        f"- `{names.replace(', ', '`, `')}`: {textwrap.indent(text, '  ').lstrip()}".replace("\n\n", "\n")
        for names, text in entries(section).items()
    )


def _described(title: str, item: Any) -> str:
    parts = sections(item)
    blocks = [f"### `{title}`", *([_call(title, item)] if "Parameters" in parts else []), parts.pop("")]
    for heading, text in parts.items():
        blocks += [f"```pycon\n{text}\n```"] if heading == "Examples" else [f"**{heading}**", _listed(text)]
    return re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", "\n\n".join(blocks))


def page() -> str:
    links = (f"[{heading}](#{heading.lower().replace(' ', '-')})" for heading in CONTENTS)
    blocks = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK, " ·\n".join(links) + "\n"]
    for heading, own in CONTENTS.items():
        blocks += [f"## {heading}\n", *(_described(*each) + "\n" for each in named(own).items())]
    return "\n".join(blocks)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
