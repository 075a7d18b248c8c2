"""Read-only questions to history.db. The answers are plain values, ready to be sent as JSON."""
