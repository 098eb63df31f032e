"""What each layer of `model/layers/` does, in a file of its name.

A file has `due` (when it acts) and `apply` (what it does), which both take `(run, step, rules)`.
It may have a `State`, which rewinds with the context and is found at `run.context.NAME`.
"""
