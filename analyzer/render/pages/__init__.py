"""One module for each command's answer."""
