"""`auto`."""

from finefield.emulators.stages import Fitted, Task, regress
from finefield.numerics.likelihood import Family, Part


def train(task: Task) -> Fitted:
    p = len(task.inputs)
    if task.lower is None or len(task.w) < 4:
        return regress(task, Family([Part("matern52", task.inputs)]), rho=1.0)[0]
    feed = task.feed(40)
    k = feed.shape[1]
    return regress(task, Family([Part("sqexp", task.inputs + [p] * k), Part("linear", [0] * p + [1] * k)]), feed)[0]
