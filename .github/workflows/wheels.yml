# Builds the wheels, tries each one, and publishes them to PyPI when a version is tagged.
#
# This workflow has not been run: only actionlint has checked it. Before the first release, add the
# repository to the PyPI project as a trusted publisher, with the environment `pypi`.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    # It has nvcc and NCCL's header. The compiler and glibc 2.28 come from conda-forge.
    container: nvidia/cuda:13.0.2-devel-ubuntu24.04
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git make python3-venv
      - uses: actions/checkout@v5
      - run: make wheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: build/dist/*.whl
          if-no-files-found: error

  try:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v5
        with:
          name: wheels
          path: dist
      - run: |
          pip install numpy pandas pyarrow
          pip install --no-index --find-links dist hotrow
          hotrow generate log.csv --format events --rows 50000
          hotrow train --train_data log.csv --label bought --output_dir run --nproc_per_node 2
          python examples/fit_frame.py

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: try
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: wheels
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
