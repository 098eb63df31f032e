"""Claude Code's status line. It runs after every reply, so it imports as little as it can."""
