"""Files by glob, followed through rotation."""
