"""Tests fit the same runs again and again, so the search for a kernel's parameters is made once for each problem."""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path

from finefield.numerics import fitting

search = fitting._search  # tests/emulators/test_numerics.py checks that it depends on its arguments alone


def remember(folder):
    """From now on, keep each result in `folder`, which the processes of one test run share."""

    def remembered(likelihood, start, afresh):
        path = Path(folder, hashlib.sha256(pickle.dumps((likelihood, start, afresh))).hexdigest())
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # it is not there, or not yet whole
            return pickle.loads(path.read_bytes())
        found = search(likelihood, start, afresh)
        with suppress(OSError):  # some tests fill the disk
            path.write_bytes(pickle.dumps(found))
        return found

    fitting._search = remembered
