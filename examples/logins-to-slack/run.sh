#!/bin/sh
# Needs KAFKA_BROKERS and SLACK_WEBHOOK_URL, and kcat to fill the topic. It runs until it is stopped.
set -eu
python logins.py | kcat -P -b "$KAFKA_BROKERS" -t logins
peerdrift check peerdrift.toml
exec peerdrift run peerdrift.toml
