"""Where the recorded bill went."""
