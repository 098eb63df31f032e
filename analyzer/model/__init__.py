"""Settings, policies, prices and the trigger arithmetic. None of it needs the engine."""
