"""What a Claude Code user should set, and how sure that is."""
