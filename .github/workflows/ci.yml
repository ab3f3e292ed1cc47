---
name: CI

"on":
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: 17 4 * * 1
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: test, python: "3.12"}
          - {target: test-features, python: "3.12"}
          - {target: test-oldest-core, python: "3.11"}
          - {target: test-oldest, python: "3.11"}
          - {target: test-newest-core, python: 3.x}
          - {target: demo reference, python: "3.12"}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/bluegreen-nodepool
          key: lab-${{ hashFiles('tests/lab/binaries.py') }}
      - run: make ${{ matrix.target }}

  weekly:
    name: make ${{ matrix.target }}
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        target: [test-slow, chaos, harm, demo PROVIDER=fleet, bench-fleet]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make ${{ matrix.target }}
