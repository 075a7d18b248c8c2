"""Files and Kafka topics, read into batches of events."""
