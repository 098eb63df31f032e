"""Questions answered with the engine: replay, sweep, tune and validate."""
