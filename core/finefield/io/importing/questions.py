"""What the files do not say, put to the user with a suggested answer."""

import csv
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final, Literal

from finefield.errors import FinefieldError

Topic = Literal["inputs", "levels", "failed", "repeats"]
NONE = "none"  # the answer that no value means failure
UNSOLVED: Final = "unsolved"  # the answer that runs which did not finish or converge are set aside
ONE = "one"  # the answer that all the runs are at one level


@dataclass(frozen=True)
class Question:
    """One thing to ask. `topic` is the name of the argument, the option and the recipe's field that answer it."""

    topic: Topic
    text: str
    options: dict[str, str]  # what an answer is made of, each with a few words on it
    answer: tuple[str, ...]  # the suggestion, while the question is open
    open: bool = True
    refusal: str = ""  # why an answer that was given does not fit these files
    levels: tuple[tuple[str, ...], ...] = ()  # the answer about levels, as the options in each
    subjects: tuple[str, ...] = ()  # if any, the answer is an option for each of these in turn

    @property
    def typed(self) -> str:
        """The answer as it is written at a prompt."""
        return ",".join(f'"{word}"' if "," in word else word for word in self.answer) or NONE

    @property
    def option(self) -> str:
        return f"--{self.topic} {shlex.quote(self.typed)}"

    @property
    def argument(self) -> str:
        if self.topic == "failed":
            return f"failed=[{', '.join(repr(word) if word == UNSOLVED else word for word in self.answer)}]"
        return f"{self.topic}={self.answer[0] if self.topic == 'repeats' else list(self.answer)!r}"

    @property
    def how(self) -> str:
        """How the answer is typed."""
        if self.topic == "levels" and not self.subjects:
            return f"Name them cheapest first, with + between any that are one level, or answer {ONE} if they all are."
        if self.topic == "failed" and UNSOLVED in self.options:
            return f"Give those that mean failure, or {NONE} to use the runs as they are."
        return f"Give the values that do, or {NONE}." if self.topic == "failed" else ""

    @property
    def in_full(self) -> str:
        options = "; ".join(f"{name} ({about})" if about else name for name, about in list(self.options.items())[:40])
        return " ".join(filter(None, (self.refusal, self.text, f"The choices are: {options}.", self.how)))


class Unanswered(FinefieldError):
    """Importing stopped at questions. `questions` holds them, each with its suggested answer."""

    def __init__(self, questions: Sequence[Question], as_options: bool = False) -> None:
        self.questions = tuple(questions)
        answers = [each.option if as_options else each.argument for each in questions]
        check = "this suggestion, and add it" if len(answers) == 1 else "these suggestions, and add them"
        given = (" " if as_options else ", ").join(answers)
        super().__init__(f"{' '.join(each.in_full for each in questions)} Check {check}: {given}")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.questions,)


def words_of(answer: str | float | Iterable[str | float]) -> tuple[str, ...]:
    """An answer as a list, or as typed: with commas between its words, and quotes round a word that has one."""
    if isinstance(answer, str):
        answer = next(csv.reader([" ".join(answer.splitlines())], skipinitialspace=True), [])
    each = answer if isinstance(answer, Iterable) else [answer]
    return tuple(text for word in each if (text := str(word).strip()))
