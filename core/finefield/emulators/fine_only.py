"""`fine-only`, and the first stage of most methods: one Gaussian process for the whole field."""

from finefield.emulators.stages import Fitted, TrainingTask, regress
from finefield.numerics.likelihood import KernelFamily, TermSpec


def train(task: TrainingTask) -> Fitted:
    """Every point shares one kernel, with a length scale for each input."""
    return regress(task, KernelFamily([TermSpec(task.kernel, task.inputs)]))[0]
