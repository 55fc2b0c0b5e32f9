name: Windows

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  cross-build:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    steps:
      - name: Install make and git
        run: apt-get update && apt-get install -y --no-install-recommends make git ca-certificates

      - uses: actions/checkout@v4

      - name: Build the zip and the runtime's tests
        run: make windows windows-tests

      - uses: actions/upload-artifact@v4
        with:
          name: build-windows
          path: |
            build-windows/packages/*.zip
            build-windows/tests/*.exe
          if-no-files-found: error

  run:
    needs: cross-build
    strategy:
      fail-fast: false
      matrix:
        system: [windows-2022, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      GEMCUT_WINDOWS_BUILD: build-windows
      PYTHONUTF8: "1"
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep the fixtures' line ends
        run: git config --global core.autocrlf false

      - uses: actions/checkout@v4

      - uses: actions/download-artifact@v4
        with:
          name: build-windows
          path: build-windows

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Self-test
        run: |
          unzip -qj build-windows/packages/*.zip '*/bin/gemcut.exe' -d unpacked
          unpacked/gemcut.exe devices --self-test

      - name: The verbs, the server, the DLL and the runtime's tests
        run: |
          python -m pip install pytest numpy gguf safetensors openai
          python -m pytest tests/windows
