"""The built-in layers, in the order that they act. Each is one file here, and one line below."""

ORDER = (
    "output_limit",
    "result_cap",
    "idle",
    "manual",
    "snip",
    "micro_time",
    "micro_size",
    "micro_cached",
    "api_thinking",
    "api_tools",
    "collapse",
    "memory",
    "auto",
    "truncate",
    "reactive",
)
