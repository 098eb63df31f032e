"""What the recordings show of the settings that they were made under."""
