#!/bin/sh
set -eu
python purchases.py
peerdrift scan purchases.csv --out out
peerdrift explain out 00042
