"""`python -m benchmarks` prints the main tables of docs/benchmarks.md, which gives the commands for the rest."""

import sys

from threadpoolctl import threadpool_limits

from benchmarks import accuracy, fronts, optimisation, quantities, record, reference, speed

with threadpool_limits(1):
    if reference.FOLDER.is_dir():
        accuracy.main()
        fronts.main()
        speed.main()
    else:
        print(
            f"Skipping the reference sets, which belong to other people and are not at {reference.FOLDER}.",
            file=sys.stderr,
        )
        accuracy.main("own")
        fronts.main("own", "unseen")
    quantities.main(1)
    record.main()
    optimisation.main()
