"""How a setting is declared, and the kinds of value that it can take."""
