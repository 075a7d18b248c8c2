"""What is kept on disk or in Redis: the reference store, the history and their formats."""
