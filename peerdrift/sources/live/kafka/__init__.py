"""Kafka topics, read by offset."""
