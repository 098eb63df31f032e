"""What `--by` can split an answer by."""

PERIODS = ("day", "week", "block")
SWEEP_SPLITS = ("model", "project", "role", "person")
USAGE_SPLITS = (
    "content",
    "charge",
    *PERIODS,
    "model",
    "agent",
    "role",
    "project",
    "session",
    "person",
)
