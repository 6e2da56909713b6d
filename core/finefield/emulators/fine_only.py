"""`fine-only`, and the first stage of most methods: one Gaussian process for the whole field."""

from finefield.emulators.stages import Fitted, Task, regress
from finefield.numerics.likelihood import Family, Part


def train(task: Task) -> Fitted:
    """Every point shares one kernel, with a length scale for each input."""
    return regress(task, Family([Part(task.kernel, task.inputs)]))[0]
