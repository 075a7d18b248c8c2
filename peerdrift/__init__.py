"""Streaming outlier detection: who left their peers, which records are odd, and why."""
