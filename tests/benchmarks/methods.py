"""Compares ways to predict the first prompt after a compaction, leaving one owner out at a time.

python -m tests.benchmarks.methods FOLDER

FOLDER holds a folder of Claude Code transcripts for each repository, named OWNER__REPOSITORY. Each
method gives a size plus a constant, and the constant is fitted on the other owners alone.
"""

import sys
from pathlib import Path
from statistics import mean, median

from analyzer.experiment.totals import recorded_requests
from analyzer.experiment.workload import Workload
from analyzer.model.catalog import Catalog
from analyzer.model.policy import load_policy
from analyzer.questions.validation.aftermath import check_aftermath
from analyzer.running.runner import Runner
from analyzer.trace.ownership import Filters
from tests.benchmarks.owners import folders_by_owner
from tests.support import history_of

UNCALIBRATED = {"summary.tokens": 0, "restore.other_tokens": 0}
METHODS = {
    "one size for all": {"restore.enabled": False, "window.prefix_change_tokens": -1_000_000},
    "prefix": {"restore.enabled": False, "restore.skill_listing": True},
    "prefix + restored, long files cut short": {"restore.oversize": "cut"},
    "prefix + restored, long files skipped": {"restore.oversize": "skip"},
}


def cases(work, settings):
    policy = load_policy("inferred").changed(UNCALIBRATED | settings)
    found = check_aftermath(work, policy, recorded_requests(work))
    return found["recorded_prompt", "predicted_prompt"].rows()


def held_out_errors(by_owner):
    for owner, own in by_owner.items():
        others = [case for other in by_owner if other != owner for case in by_owner[other]]
        constant = median(recorded - predicted for recorded, predicted in others)
        yield from (abs((predicted + constant) / recorded - 1) for recorded, predicted in own)


def main(folder):
    loaded = {
        owner: Workload(history_of(*paths), Filters(), Catalog(), Runner("interpreted"))
        for owner, paths in folders_by_owner([folder]).items()
    }
    for method, settings in METHODS.items():
        errors = list(
            held_out_errors({name: cases(work, settings) for name, work in loaded.items()})
        )
        print(f"{method}: median {median(errors):.1%}, mean {mean(errors):.1%} of {len(errors)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
