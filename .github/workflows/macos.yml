name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  apple-silicon:
    runs-on: macos-15
    timeout-minutes: 180
    env:
      TEST_GPUS: installed
    steps:
      - uses: actions/checkout@v4

      - name: Build
        run: make setup-test-all everything

      - name: Compile every shader with Apple's compiler
        run: tools/scripts/compile_metal_sources.sh "$RUNNER_TEMP/shaders"

      - name: Self-test
        run: build/bin/gemcut devices --self-test

      - name: Libraries and kernels, on the CPU and on Metal
        run: ctest --test-dir build --output-on-failure --no-tests=error -j 3

      - name: Whole models, on the CPU and on Metal
        run: .venv/bin/pytest tests/models tests/tools/server tests/gpus/test_models.py -m "not slow" -n 3
