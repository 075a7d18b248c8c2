"""The settings, one section to a file."""
