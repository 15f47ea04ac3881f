# Builds the wheel of a release, tests it, and publishes it to PyPI. docs/contributing.md says what to set up first.
name: Publish

on:
  release:
    types: [published]
  # Builds and tests, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    # A wheel needs a glibc at least as new as the one that it was linked with.
    container: quay.io/pypa/manylinux_2_28_x86_64
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          targets: wasm32-wasip2
      - name: Choose the oldest Python that the wheel is for
        run: echo /opt/python/cp311-cp311/bin >>"$GITHUB_PATH"
      - run: scripts/wheel
      - name: Check its tag and its size
        run: |
          auditwheel show dist/*.whl | tr '\n' ' ' | grep -E 'platform tag: +"manylinux_2_(17|2[0-8])_'
          test "$(stat --format=%s dist/*.whl)" -le $((100 * 1024 * 1024))
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl

  test:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: dist
      - run: MILLRACE_WHEEL=$(echo dist/*.whl) scripts/test-wheel

  publish:
    if: github.event_name == 'release'
    needs: test
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      # PyPI trusts this workflow's identity, so there is no token to keep.
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: dist
      - name: Check that the wheel is of this release
        run: ls "dist/millrace-${GITHUB_REF_NAME#v}-"*.whl
      - uses: pypa/gh-action-pypi-publish@release/v1
