"""Files to a study in one call, for scripts."""

from collections.abc import Sequence

from finefield.errors import FinefieldError
from finefield.io.importing.files import Given, read_files
from finefield.io.importing.proposals import propose
from finefield.io.importing.recipe import Recipe, Repeats
from finefield.study import Study


def import_study(
    files: Given,
    recipe: Recipe | None = None,
    *,
    inputs: Sequence[str] | None = None,
    levels: Sequence[str | float] | None = None,
    failed: Sequence[float | str] | None = None,
    repeats: Repeats | None = None,
    encoding: str = "",
) -> Study:
    """Make a study of solver exports, tables or arrays. See docs/your-data.md.

    Parameters
    ----------
    files
        Paths of files, zips and folders.
    recipe
        Choices saved earlier. The arguments below take the place of its answers.
    inputs
        The columns that are inputs.
    levels
        The files, folders or values of a column that are levels, cheapest first, or ["one"].
    failed
        The values that mean that a run failed, such as [-1], or [] if none does. Add "unsolved" to set aside runs
        that did not converge, when most of a level did not.
    repeats
        What different results for one design are: "repeat", "mode", "time" or "replace".
    encoding
        Of text files, such as "shift_jis".

    Returns
    -------
    Study
        Its `notes` say how the files were read.

    Raises
    ------
    FinefieldError
        If the files leave one of those open. It names the argument, and suggests its value.

    Examples
    --------
    >>> np.savetxt("runs.csv", [[1, 351], [2, 330], [3, 322]], delimiter=",", header="flow,T (K)", comments="")
    >>> ff.import_study("runs.csv", inputs=["flow"]).units
    {'T': 'K'}
    """
    answers = {"inputs": inputs, "levels": levels, "failed": failed, "repeats": repeats}
    chosen = (recipe or Recipe()).answering(**answers).with_encoding(encoding)
    return propose(read_files(files, chosen.skip, chosen.encoding), chosen).answered()


def add_runs(
    study: Study,
    files: Given,
    level: int | None = None,
    recipe: Recipe | None = None,
    *,
    inputs: Sequence[str] | None = None,
    levels: Sequence[str | float] | None = None,
    failed: Sequence[float | str] | None = None,
    repeats: Repeats | None = None,
    encoding: str = "",
) -> Study:
    """Add the runs in some files to a study.

    Parameters
    ----------
    study
        The runs so far.
    files
        Paths of files, zips and folders.
    level
        The number of the level for all results that do not give their own.
    levels
        In place of `level`, a level's name for each set of such results, in the order of the files.
    recipe, inputs, failed, repeats, encoding
        As for `ff.import_study`.

    Returns
    -------
    Study
        With the runs added.

    Examples
    --------
    >>> study = ff.Study.empty({"flow": (1, 3)}, costs=[1, 30])
    >>> np.savetxt("runs.csv", [[1, 351], [2, 330], [3, 322]], delimiter=",", header="flow,T (K)", comments="")
    >>> ff.add_runs(study, "runs.csv", level=0)
    <Study of 'T' over 'flow'; runs: 3 coarse, 0 fine>
    """
    if not isinstance(study, Study):
        raise FinefieldError(f"Runs are added to a study, not to {type(study).__name__}. An emulator has a .study.")
    recipe = recipe or Recipe()
    answers = {"inputs": inputs, "levels": levels, "failed": failed, "repeats": repeats}
    chosen = recipe.for_more_runs().answering(**answers).with_encoding(encoding)
    return propose(read_files(files, recipe.skip, chosen.encoding), chosen, study, level).answered(study)
