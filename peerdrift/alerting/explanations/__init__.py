"""The wording of every explanation, as plain data for the terminal and the browser to draw."""
