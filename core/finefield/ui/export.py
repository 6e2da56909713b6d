"""The parts of the Export page: what to export, and the file that a job builds of it."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import streamlit as st

from finefield import exports
from finefield.analysis.scoreboard import Validation
from finefield.emulators import Emulator
from finefield.exports.names import identifiers
from finefield.io.validations import validations_of
from finefield.optimization.result import KIND
from finefield.progress import Progress
from finefield.quantities import named_quantities
from finefield.report.opening import posed, readable, suggested
from finefield.study import Study
from finefield.study.ranking import ranked_outputs
from finefield.ui import entry, jobs, state, widgets, workspace
from finefield.ui.markdown import md
from finefield.ui.provenance import Sources, changed, digests
from finefield.ui.quantity_picker import quantity_picker

JOB = "export"
_QUANTITIES, _FIELDS = "export.quantities", "export.fields"
_PURPOSES = {
    ".fmu": "For Simulink, Modelica or Twin Builder: FMI 2.0, for Windows, Linux and macOS.",
    ".c": "For a controller or a solver: one C99 file and its header, in a zip.",
    ".py": "For scripts: one file that needs only NumPy.",
    ".m": "One function, for MATLAB or Octave.",
    ".onnx": "For any program that has ONNX Runtime.",
}


@dataclass(frozen=True)
class Choice:
    """What the controls ask for."""

    emulator: Emulator
    quantities: dict[str, str]  # each one's expression, by its name
    fields: list[str]
    file: str
    validations: list[Validation]

    @property
    def sources(self) -> Sources:
        return {
            "the emulator": state.token(self.emulator),
            "the quantities": list(self.quantities.items()),
            "the fields": self.fields,
            "the format or name": self.file,
            "the validation": [(each.fingerprint, each.scored_on) for each in self.validations],
        }


@dataclass(frozen=True)
class ExportedFile:
    name: str
    contents: bytes
    about: tuple[str, ...]
    results: pd.DataFrame


def choose(emulator: Emulator) -> Choice:
    study = emulator.study
    st.markdown(":small[Quantities]")
    texts = state.left(_QUANTITIES)
    texts = _usual(study) if texts is None else texts
    chosen = state.memo(study, (_QUANTITIES, *texts), lambda: readable(study, texts))
    quantity_picker(study, chosen, _QUANTITIES, "export.builder")
    fields = _fields(study)
    suffix = st.radio(
        "Format",
        list(exports.FORMATS),
        key=state.kept("export.format", ".fmu"),
        format_func=lambda suffix: f"{exports.FORMATS[suffix].title} ({suffix})",
        horizontal=True,
    )
    st.caption(_PURPOSES[suffix])
    (usual,) = identifiers([workspace.titled(state.project(), state.handle().id).title.lower()])
    tip = "The file's name, which is also that of the FMU's model or MATLAB's function, and starts every name in C."
    name = entry.text_box("Name", state.kept("export.name", usual), max_chars=50, width=320, help=tip)
    (stem,) = identifiers([name.strip() or usual])
    if not (validations := validations_of(state.project(), emulator)):
        st.caption("Validate this emulator first, and the file will state its measured accuracy.")
    return Choice(emulator, {each.text: each.expression for each in chosen}, fields, stem + suffix, validations)


def _usual(study: Study) -> list[str]:
    """The named quantities, and those of the latest optimisation. Failing both, the first two that are suggested."""
    latest = list(state.project().saved(KIND).values())[-1:]
    sought = [each.text for saved in latest for each in posed(study, saved.value.problem)]
    return list(dict.fromkeys([*named_quantities(study), *sought])) or suggested(study)[:2]


def _fields(study: Study) -> list[str]:
    names = [*study.vectors, *(name for name in ranked_outputs(study, study.outputs) if not study.is_scalar(name))]
    left = st.session_state[state.kept(_FIELDS, [])]
    if (usable := [name for name in left if name in names]) != left:
        st.session_state[_FIELDS] = usable
    if not names:
        return []
    tip = "A field is given at every point of its mesh, which makes the file larger."
    return entry.several("Fields", names, key=_FIELDS, placeholder="None: only the quantities", help=tip)


def start(choice: Choice) -> None:
    jobs.start(JOB, _building(choice), None, "Building the export", choice.sources)
    st.rerun()


def _building(choice: Choice) -> Iterator[Progress[ExportedFile | None]]:
    yield Progress(0, 2, "Collecting the model", None)
    model = exports.exported(choice.emulator, list(choice.quantities), choice.fields, choice.validations)
    yield Progress(1, 2, f"Writing {choice.file}", None)
    with TemporaryDirectory(prefix="finefield-") as folder:
        name, contents = _as_one(exports.write(model, Path(folder) / choice.file))
    rows = [(each.name, each.unit, " × ".join(map(str, each.shape)), each.meaning) for each in model.results]
    results = pd.DataFrame(rows, columns=["Result", "Unit", "Size", "Meaning"])
    yield Progress(2, 2, "", ExportedFile(name, contents, model.about, results))


def _as_one(paths: list[Path]) -> tuple[str, bytes]:
    if len(paths) == 1:
        return paths[0].name, paths[0].read_bytes()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in paths:
            archive.write(path, path.name)
    return f"{paths[0].stem}.zip", buffer.getvalue()


def offer(choice: Choice) -> None:
    """The file that was built, while it is still what the controls ask for."""
    job = jobs.get(JOB)
    if job is None or job.running or job.last is None or (built := job.last.state) is None:
        return
    if changes := changed(job.made_from, digests(choice.sources)):
        text = f"The file is out of date: {' and '.join(changes)} changed after it was built. Build it again."
        st.warning(text, icon=":material/history:")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.download(
            f"Download {md(built.name)}", lambda: built.contents, built.name, "export.file", type="primary"
        )
        st.caption(f"{len(built.contents) / 1e6:,.2f} MB. It contains the model: share it as you would the data.")
    st.caption("  \n".join(map(md, built.about)))
    st.dataframe(built.results, hide_index=True)
    if choice.file.endswith((".fmu", ".c", ".m")):
        st.caption("In this format each name is spelled with letters, digits and underscores, as the file lists.")
