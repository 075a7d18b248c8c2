name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 25
    strategy:
      matrix:
        python: ["3.11", "3.12"]
    container: python:${{ matrix.python }}-bookworm  # Debian packages Chromium, where Ubuntu has only a snap
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
