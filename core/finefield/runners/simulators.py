"""What makes a run: a command, a Python function, or a built-in example's solver."""

import json
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from finefield.errors import FinefieldError
from finefield.examples import EXAMPLES
from finefield.examples.record import ExampleSolver
from finefield.runners import caller, launcher
from finefield.runners.caller import Design
from finefield.study import Study
from finefield.study.arrays import listing

REQUEST = "design.json"  # in the run's folder

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_OWN = ("level", "run", "folder", "design", "here")
_SHELL = re.compile(r"&&?|\|\|?|;|\d?[<>].*")
_PLAIN = re.compile(r"\w[\w.+-]*( \w[\w.+-]*)*")
_SCRIPTS = {".py", ".sh", ".bash", ".jl", ".m", ".r", ".pl", ".bat", ".ps1", ".jar"}


def _argument(name: str, value: Any) -> str:
    """A word came from a file or a page, so it may not pass for an option, a path or a line of a script."""
    if not isinstance(value, str):
        return repr(value).removesuffix(".0")
    if not _PLAIN.fullmatch(value):
        raise FinefieldError(
            f"The choice '{value}' of '{name}' has signs that are not safe in a command. "
            "Put {design} in the command instead, and read the inputs from that JSON file."
        )
    return value


def former_inputs(study: Study) -> dict[str, str]:
    """The present name of each input, by its former ones."""
    return {was: name for was, name in study.former.items() if name in study.input_names}


class Simulator:
    """Either `arguments` gives a process to start, or `call` is the function to call in this one."""

    title: str
    call: Callable[[Design, int], Any] | None = None

    def check(self, study: Study) -> None:
        """Refuse a study that this simulator cannot serve."""

    def knows_levels(self, study: Study) -> bool:
        """If not, it is taken to be the fine solver."""
        return True

    def arguments(self, design: Design, level: int, folder: Path) -> list[str]:
        """The process that makes one run."""
        raise NotImplementedError


@dataclass(frozen=True)
class Command(Simulator):
    """A template that is split into arguments once, before any value is put in, and is never given to a shell."""

    title: str
    words: tuple[str, ...]
    home: Path

    @classmethod
    def of(cls, template: str, local: bool) -> "Command":
        # An input's name may hold spaces or quotes, so placeholders sit out the splitting.
        held = (match[0] for match in _PLACEHOLDER.finditer(template))
        bare = _PLACEHOLDER.sub("\0", template.replace("\0", ""))
        try:
            words = shlex.split(bare.replace("\\", "\\\\") if os.name == "nt" else bare)
        except ValueError as error:
            raise FinefieldError(f"Cannot read the simulator's command: {error}.") from None
        words = [re.sub("\0", lambda _: next(held), word) for word in words]
        if shell := [word for word in words if _SHELL.fullmatch(word)]:
            raise FinefieldError(f"The command is run with no shell, so '{shell[0]}' cannot work. Put it in a script.")
        program = os.path.expanduser(words[0])
        if local and "{" not in program and not shutil.which(program):
            raise FinefieldError(f"Cannot run '{program}'. Give its path, and check that it is executable.")
        # Each run starts in an empty folder. Other names are left alone, as they may be those of files to write.
        words = [os.path.abspath(program) if os.path.dirname(program) and "{" not in program else program] + [
            os.path.abspath(word) if Path(word).suffix.lower() in _SCRIPTS and os.path.isfile(word) else word
            for word in words[1:]
        ]
        return cls(template, tuple(words), Path.cwd())

    @property
    def _named(self) -> set[str]:
        return {match[1] for word in self.words for match in _PLACEHOLDER.finditer(word) if match[1] is not None}

    def check(self, study: Study) -> None:
        if unknown := sorted(self._named - {*study.input_names, *former_inputs(study), *_OWN}):
            raise FinefieldError(
                f"The command has {{{unknown[0]}}}, which is no input. It may use {listing(study.input_names, 20)} "
                f"and {listing(_OWN)}. Write {{{{ and }}}} for braces of its own."
            )
        told = {former_inputs(study).get(name, name) for name in self._named}
        for each in (each for each in study.inputs if each.name in told):
            for word in each.words:
                _argument(each.name, word)
        unused = [each.name for each in study.inputs if not each.fixed and each.name not in told]
        if unused and not self._uses("design", study):
            raise FinefieldError(
                f"The command is never told {listing(unused)}. Put {{{unused[0]}}} in it, or {{design}} for a JSON "
                "file of all the inputs."
            )

    def knows_levels(self, study: Study) -> bool:
        return self._uses("level", study) or self._uses("design", study)

    def _uses(self, name: str, study: Study) -> bool:
        return name in self._named and name not in (*study.input_names, *former_inputs(study))

    def arguments(self, design: Design, level: int, folder: Path) -> list[str]:
        own = (level, folder.name, folder / launcher.WORK, folder / REQUEST, self.home)
        texts = dict(zip(_OWN, map(str, own), strict=True))
        values = design.under_all_names()
        texts |= {name: _argument(name, values[name]) for name in self._named if name in values}
        return [_PLACEHOLDER.sub(lambda m: m[0][0] if m[1] is None else texts[m[1]], word) for word in self.words]


@dataclass(frozen=True)
class Function(Simulator):
    """A function in a file or module. Each run has its own process, so that a crash takes no other with it."""

    title: str
    source: str
    name: str
    home: Path

    def arguments(self, design: Design, level: int, folder: Path) -> list[str]:
        return _calling(self.home, self.source, self.name, design, design.former, level)


class Local(Simulator):
    """A function that a script hands over."""

    def __init__(self, function: Callable[[Design, int], Any]) -> None:
        self.title, self.call = getattr(function, "__name__", type(function).__name__), function


class BuiltIn(Simulator):
    """An example's solver. "sofc:1,2,4" gives it those mesh refinements as its levels."""

    def __init__(self, text: str) -> None:
        name, _, listed = text.partition(":")
        self.title, self.example = text, EXAMPLES[name]
        self.solver: ExampleSolver = self.example.simulate
        if listed:
            if not re.fullmatch(r"\d{1,3}(,\d{1,3})*", listed):
                raise FinefieldError(f"Cannot read '{text}'. List the mesh refinements, as in {name}:1,2,4.")
            self.solver = self.solver.refined(*map(int, listed.split(",")))
        self.call = self._solve

    def __reduce__(self) -> tuple[Any, ...]:
        return BuiltIn, (self.title,)

    def _solve(self, design: Design, level: int) -> dict[str, Any]:
        inputs = {name: design[name] for name in self.solver.ranges}
        fields, meshes = self.solver(inputs, level), self.solver.meshes(level, inputs)
        return {name: values if meshes[name] is None else (meshes[name], values) for name, values in fields.items()}

    def arguments(self, design: Design, level: int, folder: Path) -> list[str]:
        return _calling(folder, __name__, solve_example.__name__, self.title, design, design.former, level)

    def check(self, study: Study) -> None:
        what = f"The built-in solver '{self.title}'"
        if set(study.input_names) != {former_inputs(study).get(name, name) for name in self.solver.ranges}:
            raise FinefieldError(f"{what} has the inputs {listing(list(self.solver.ranges))}, unlike this study.")
        if len(study.levels) > len(self.solver.refinements):
            raise FinefieldError(f"{what} has too few levels. List a refinement for each: {self.example.name}:1,2,4.")
        for index, level in enumerate(study.levels):
            if outputs := self.solver.misplaced(study, index):
                raise FinefieldError(f"{what} does not give '{outputs[0]}' on the mesh of level '{level.name}'.")

    def empty_study(self, costs: Sequence[float] = ()) -> Study:
        """The example's ranges and units with no runs. By default cost is a power of the refinement, as measured."""
        known, refinements = self.example.study(), self.example.simulate.refinements
        low, high = known.levels[0].cost, known.levels[-1].cost
        power = math.log(high / low, refinements[-1] / refinements[0])
        costs = costs or [low * (refinement / refinements[0]) ** power for refinement in self.solver.refinements]
        units = {each.name: each.unit for each in known.inputs}
        empty = Study.empty(self.solver.ranges, costs, units)
        empty = empty.with_quantities(known.quantities)
        return replace(empty, output_types=known.output_types, name=known.name, origin=known.origin)


def solve_example(text: str, design: Design, level: int) -> dict[str, Any]:
    return BuiltIn(text)._solve(design, level)


def _calling(home: Path, source: str, name: str, *arguments: object) -> list[str]:
    start = [sys.executable, "-P", "-u", caller.__file__, str(launcher.CANNOT_START)]
    return [*start, str(home), source, name, json.dumps(arguments)]


def named(text: str, local: bool = True) -> Simulator:
    """The simulator that a command line names. Unless `local`, its program need only exist where the workers are."""
    text = text.strip()
    source, _, name = text.rpartition(":")
    if text.partition(":")[0] in EXAMPLES:
        return BuiltIn(text)
    if "{" in text:
        return Command.of(text, local)
    if name.isidentifier() and source.endswith(".py"):
        if not (path := Path(source).expanduser()).is_file():
            raise FinefieldError(f"There is no file {source}. Check the simulator's path.")
        return Function(text, str(path.absolute()), name, Path.cwd())
    if all(part.isidentifier() for part in (*source.split("."), name)):
        return Function(text, source, name, Path.cwd())
    raise FinefieldError(
        f"Cannot use '{text}' as a simulator. Give a function, as solver.py:simulate; a command with its inputs in "
        f"braces, as 'solve {{flow}} {{level}}'; or one of {listing(list(EXAMPLES))}."
    )
