"""Each question takes a workload and scenarios, and returns a typed result."""
