#!/bin/sh
set -eu
python -m bytewax.run flow
python pipeline.py
