"""The user's choices about a set of files, as JSON that can be replayed."""

import json
import re
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal, get_args

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from finefield.errors import FinefieldError
from finefield.io.importing.questions import NONE, UNSOLVED, Topic, words_of

Role = Literal["input", "coordinate", "field", "scalar", "time", "key", "level", "weight", "status", "ignored"]
Use = Literal[
    "columns",
    "inputs",
    "inputs, first rows",
    "values",
    "coordinates",
    "weights",
    "input names",
    "input ranges",
    "run numbers",
    "ignored",
]
Kind = Literal["input", "output", "axis"]
ComplexPart = Literal["", "magnitude", "real", "imaginary"]
Times = Literal["axis", "last"]
Repeats = Literal["repeat", "mode", "time", "replace"]

ROLES: tuple[Role, ...] = get_args(Role)
USES: tuple[Use, ...] = get_args(Use)
TEST = "test"
_STRICT = ConfigDict(extra="forbid")


@with_config(_STRICT)
@dataclass(frozen=True)
class FileChoices:
    """What to do with one table or array, or with a set of like files. None leaves a choice to the proposal."""

    files: str  # a path, in which * stands for any text
    item: str = ""  # the sheet or array
    use: Use | None = None
    level: str | None = None  # "": every level, or the one that a column or the run table gives
    output: str | None = None  # what unnamed values are called, or which output coordinates belong to
    columns: dict[str, Role] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)  # in place of those that the files state

    def over(self, base: "FileChoices") -> "FileChoices":
        """`base` with the choices that this part makes."""
        return replace(
            base,
            use=self.use or base.use,
            level=base.level if self.level is None else self.level,
            output=base.output if self.output is None else self.output,
            columns=base.columns | self.columns,
            units=base.units | self.units,
        )

    def having(self, *roles: Role) -> list[str]:
        return [name for name, role in self.columns.items() if role in roles]


@with_config(_STRICT)
@dataclass(frozen=True)
class Variable:
    """The study's name and unit for something found in the files. Two with one name are the same thing."""

    kind: Kind
    found: str
    name: str
    unit: str = ""
    file_unit: str | None = None  # what the values are really in, where the files' own unit is wrong


@with_config(_STRICT)
@dataclass(frozen=True)
class LevelChoice:
    """The study's name and cost for a level found in the files. Two with one name are the same level."""

    found: str
    name: str
    cost: float | None = None


@with_config(_STRICT)
@dataclass(frozen=True)
class Answers:
    """What the user has said where the files do not. None is no answer."""

    inputs: tuple[str, ...] | None = None
    levels: tuple[str, ...] | None = None
    failed: tuple[float | Literal["unsolved"], ...] | None = None
    repeats: Repeats | None = None

    def giving(self, topic: Topic, answer: Any) -> "Answers":
        """With one answer, given as a list or as typed."""
        said = words_of(answer)
        value: Any = said or None
        if topic == "repeats":
            if (value := " ".join(said).lower()) not in get_args(Repeats):
                raise FinefieldError(f"'{value}' is no answer for repeats. Give {', '.join(get_args(Repeats))}.")
        elif topic == "failed":
            try:
                codes = [word for word in map(str.lower, said) if word not in (NONE, "no", "n")]
                value = tuple(word if word == UNSOLVED else float(word.replace("−", "-")) for word in codes)
            except ValueError:
                raise FinefieldError(f"Give the values that mean failure as numbers, such as -1, or {NONE}.") from None
        return replace(self, **{topic: value})


@with_config(_STRICT)
@dataclass(frozen=True)
class Recipe:
    """How files become a study. Whatever it leaves out is proposed from the files.

    The Data page and `finefield import --save-recipe` write one as JSON, for `Recipe.from_json`. See docs/your-data.md.

    Parameters
    ----------
    parts
        What to do with each table, array or set of like files.
    levels
        The levels' names and costs, cheapest first.
    variables
        The study's names and units for what is found in the files.
    complex_part
        What to take of complex numbers: "magnitude", "real" or "imaginary".
    times
        "axis" keeps every time step, and "last" only the last.
    skip
        Files to leave out.
    name
        The study's title.
    encoding
        Of text files.
    answers
        To the questions that the files leave open.
    version
        Of the recipe's format.

    Examples
    --------
    >>> ff.Recipe(times="last", skip=("residuals.csv",)).times
    'last'
    """

    parts: tuple[FileChoices, ...] = ()
    levels: tuple[LevelChoice, ...] = ()
    variables: tuple[Variable, ...] = ()
    complex_part: ComplexPart = ""
    times: Times = "axis"
    skip: tuple[str, ...] = ()
    name: str = ""
    encoding: str = ""
    answers: Answers = Answers()
    version: Literal[1, 2] = 2

    def to_json(self) -> str:
        """Write the recipe as JSON.

        Returns
        -------
        str
            For `Recipe.from_json`, or for `finefield import --recipe`.

        Examples
        --------
        >>> ff.Recipe.from_json(ff.Recipe(name="Pump").to_json()).name
        'Pump'
        """
        return json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes, source: str = "The recipe") -> "Recipe":
        """Read a recipe, and check it.

        Parameters
        ----------
        text
            Its JSON.
        source
            What to call it in an error's message.

        Returns
        -------
        Recipe
            For `ff.import_study` or `ff.add_runs`.

        Examples
        --------
        >>> ff.Recipe.from_json('{"parts": [{"files": "quick*", "level": "coarse"}]}').parts[0].level
        'coarse'
        """
        try:
            return TypeAdapter(cls).validate_python(json.loads(text))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the top"
            raise FinefieldError(f"{source}, at {where}: {first['msg']}. Correct it, or save it again.") from None
        except (ValueError, RecursionError) as error:
            raise FinefieldError(f"{source} is not valid JSON: {error}. Correct it, or save it again.") from None

    def chosen(self, files: str, item: str, paths: Collection[str]) -> FileChoices:
        """The choices for a set of files: those made for all files, then those of the parts that name it."""
        named = [part for part in self.parts if part.item == item and part.files != "*"]
        own = [part for part in named if part.files == files]
        own = own or [part for part in named if all(matches(part.files, path) for path in paths)]
        merged = FileChoices(files, item)
        for part in [part for part in self.parts if part.files == "*" and part.item in ("", item)] + own:
            merged = part.over(merged)
        return merged

    def with_part(self, files: str, item: str, **choices: Any) -> "Recipe":
        """This recipe with further choices for one part."""
        old = next((part for part in self.parts if (part.files, part.item) == (files, item)), FileChoices(files, item))
        others = (part for part in self.parts if part is not old)
        return replace(self, parts=(*others, FileChoices(files, item, **choices).over(old)))

    def for_more_runs(self) -> "Recipe":
        """The choices that carry over to later files. A file of the same name may by then hold another level."""
        parts = tuple(replace(part, level=None) for part in self.parts)
        return replace(self, parts=parts, skip=(), answers=Answers(failed=self.answers.failed or None), version=2)

    def answering(self, **answers: Any) -> "Recipe":
        """This recipe with these answers, but those that are None, in place of the choices that they contradict."""
        recipe = self
        for topic in (topic for topic in get_args(Topic) if answers.get(topic) is not None):
            recipe = replace(recipe, answers=recipe.answers.giving(topic, answers[topic]))
        if recipe.answers.inputs != self.answers.inputs and (inputs := recipe.answers.inputs):
            kept = [{n: r for n, r in part.columns.items() if (r == "input") == (n in inputs)} for part in self.parts]
            parts = (replace(part, columns=own) for part, own in zip(self.parts, kept, strict=True))
            recipe = replace(recipe, parts=tuple(parts))
        return recipe if recipe.answers.levels == self.answers.levels else replace(recipe, levels=())

    def with_encoding(self, encoding: str) -> "Recipe":
        return replace(self, encoding=encoding or self.encoding)

    def with_variable(self, new: Variable) -> "Recipe":
        others = (old for old in self.variables if (old.kind, old.found) != (new.kind, new.found))
        return replace(self, variables=(*others, new))


def matches(pattern: str, path: str) -> bool:
    """Whether a path fits a pattern. Only * is special, since solvers put brackets in names."""
    return fnmatchcase(path, re.sub(r"[\[?]", r"[\g<0>]", pattern))
