"""Does "needed again" predict re-reading after a summary better than one size for all?

python -m tests.benchmarks.rereading FOLDER...

What is fetched again just after a real compaction is the re-reading itself, so it cannot be the
prediction. A replay has only what an agent did with its context whole. So this compacts a little
before each real compaction, and takes what is fetched again from there. Each size or factor is
fitted with one owner left out.
"""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np

from analyzer.model.codes import REREAD_REQUESTS
from analyzer.model.policy import load_policy
from analyzer.running.tables import with_fields
from tests.benchmarks.owners import folders_by_owner, loaded
from tests.support import history_of

BY_REFETCHING = {"summary.reread_tokens": 0, "refetch.summarised": True}


def cases(work):
    """Recorded re-reading, and the tokens fetched again."""
    samples = work.calibrator.learners["reread"].samples
    starts = {
        step: step - REREAD_REQUESTS - 1
        for step in samples
        if work.steps["seq"][step] > 2 * REREAD_REQUESTS
    }
    planned = np.isin(np.arange(len(work.steps)), list(starts.values()))
    job = work.job([load_policy("recorded").changed(BY_REFETCHING)])
    usage = work.local.detailed(replace(job, steps=with_fields(job.steps, planned=planned))).usage
    extra = (usage["growth"] - work.steps["growth"] + work.steps["shrink"]).clip(0)
    return [(samples[step], int(extra[start + 1 : step].sum())) for step, start in starts.items()]


def main(folders):
    by_owner = {
        name: cases(loaded(history_of(*own), {})) for name, own in folders_by_owner(folders).items()
    }
    errors = {"one size": [], "fetched again": [], "fetched again, scaled": []}
    for owner, own in by_owner.items():
        recorded, fetched = zip(
            *(case for other in by_owner if other != owner for case in by_owner[other]), strict=True
        )
        for real, again in own:
            predictions = (mean(recorded), again, again * sum(recorded) / sum(fetched))
            for method, predicted in zip(errors, predictions, strict=True):
                errors[method].append(predicted - real)
    for method, found in errors.items():
        error, bias = mean(map(abs, found)), mean(found)
        print(f"{method}: mean error {error:,.0f}, bias {bias:+,.0f}, {len(found)} cases")


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
