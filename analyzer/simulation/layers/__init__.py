"""One module for each layer. `engine` calls them in order."""
