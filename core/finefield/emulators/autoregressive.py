"""`resgp` and `lar`: the coarse field, plus a Gaussian process for what it misses."""

from finefield.emulators.stages import Fitted, TrainingTask, regress
from finefield.errors import FinefieldError
from finefield.numerics.likelihood import KernelFamily, TermSpec


def train_resgp(task: TrainingTask) -> Fitted:
    """fine = coarse + GP(x)."""
    return _train(task, 1.0)


def train_lar(task: TrainingTask) -> Fitted:
    """fine = ρ · coarse + GP(x), with ρ by generalised least squares. Two runs cannot give ρ and a mean as well."""
    return _train(task, None if len(task.w) > 2 else 1.0)


def _train(task: TrainingTask, rho: float | None) -> Fitted:
    if task.lower is not None and task.tier.transfer is None:
        raise FinefieldError(
            "This method subtracts one level from the next, and their meshes differ. "
            "Give the coordinates of both, or use a method such as 'auto'."
        )
    return regress(task, KernelFamily([TermSpec(task.kernel, task.inputs)]), rho=rho)[0]
