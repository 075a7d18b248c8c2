"""Alerts to receivers. Each sink is a cursor over the alert log, on a thread of its own."""
