"""Runs whose own files show that the solve did not finish or converge. A study sets them aside."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from finefield.io.importing.joining import FoundRun
from finefield.study import Note, Study


def usual(runs: Sequence[FoundRun], study: Study | None) -> list[FoundRun]:
    """Those that share their fault with most of their level. It may then be a strict setting, so the user is asked."""
    sizes = Counter(run.level for run in runs if not run.failed)
    earlier = [(study.level_name(run), run) for run in study.runs if run.status in ("done", "kept")] if study else []
    sizes.update(level for level, _ in earlier)
    counts = Counter((level, _kind(run.reason)) for level, run in earlier)
    alike = defaultdict(list)
    for run in runs:
        if run.doubt and not run.failed and not _accepted(run, study):
            alike[run.level, _kind(run.doubt)].append(run)
    return [run for key, own in alike.items() if 2 * (len(own) + counts[key]) > sizes[key[0]] for run in own]


def settled(runs: Sequence[FoundRun], none_failed: bool, study: Study | None) -> tuple[list[FoundRun], list[Note]]:
    """The runs, without the doubts that the user has waived, now or for earlier runs; and the notes that record it."""
    waived = usual(runs, study) if none_failed else []
    runs = [replace(run, doubt="") if run in waived or _accepted(run, study) else run for run in runs]
    return runs, list(dict.fromkeys(map(_waiver, waived)))


def _kind(doubt: str) -> str:
    return doubt.partition(":")[0]


def _waiver(run: FoundRun) -> Note:
    return Note("waived", f"As you chose, a run is used even if {_kind(run.doubt)}.")


def _accepted(run: FoundRun, study: Study | None) -> bool:
    return bool(run.doubt) and study is not None and _waiver(run) in study.remarks
