name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lavapipe:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      # With it, `gpurt setup` installs conda-forge's lavapipe, which has cooperative matrices.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Keep Kompute's wheel, and the compiled shaders
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/gpurt/kompute
            ~/.cache/gpurt/spirv
            ~/.cache/mesa_shader_cache
          key: compiled-${{ hashFiles('shaders/**', 'variants.json') }}
          restore-keys: compiled-
      - run: .ci/run
        env:
          GPURT_DEVICE: llvmpipe
