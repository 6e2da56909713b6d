"""How long work reports itself: it is a generator of `Progress`, and closing the generator stops it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

State = TypeVar("State", covariant=True)
T = TypeVar("T")


class _HasStudy(Protocol[State]):
    @property
    def study(self) -> State: ...


@dataclass(frozen=True)
class Progress(Generic[State]):
    """A snapshot of long work.

    Attributes
    ----------
    done, total
        How far the work in hand has got.
    message
        What it is doing.
    state
        What it has to show. Work with nothing to show until its end has None until then.
    study
        The study so far, for work that adds runs to one.
    """

    done: float
    total: float
    message: str
    state: State

    @property
    def fraction(self) -> float:
        return min(self.done / (self.total or 1), 1.0)

    def without_state(self) -> "Progress[None]":
        """For work that passes on the progress of one of its steps."""
        return Progress(self.done, self.total, self.message, None)

    @property
    def study(self: "Progress[_HasStudy[Any]]") -> Any:
        """The study so far, for work that adds runs to one."""
        return self.state.study


def finish(steps: Iterable[Progress[T | None]]) -> T:
    """Run the work to its end, and give its last state."""
    state = deque(steps, maxlen=1)[0].state
    assert state is not None
    return state
