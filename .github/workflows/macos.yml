name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The runner is a virtual machine. Its GPU has no matrices, so those kernels are compiled here but never run.
  apple-silicon:
    runs-on: macos-15
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4

      - name: Build
        run: make setup-test-all everything

      - name: Compile every shader with Apple's compiler
        run: tools/scripts/compile_metal_sources.sh "$RUNNER_TEMP/shaders"

      - name: Self-test
        run: build/bin/gemcut devices --self-test

      - name: The GPU kit's report
        run: make gpu-report KIT_FLAGS="--quick --minutes 40"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gemcut-gpu-report
          path: gemcut-gpu-report.txt

      - name: Libraries and kernels, on the CPU and on Metal
        run: ctest --test-dir build --output-on-failure --no-tests=error -j 3

      - name: The programs, as in make test
        run: .venv/bin/pytest -n 3 --dist loadfile -m "not (extra or long or slow or packages)"

      - name: Whole models on Metal
        run: .venv/bin/pytest -n 3 tests/gpus/test_models.py
