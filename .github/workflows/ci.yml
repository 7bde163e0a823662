name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

# Only .ci/run makes warnings errors. When it optimises, a newer GCC gives false alarms inside fmt 9.
jobs:
  debian:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: checks
            runner: ubuntu-24.04
            run: bash .ci/run
          - name: checks-in-full # what .ci/run has only briefly
            runner: ubuntu-24.04
            run: scripts/test tsan && scripts/test-aarch64 && scripts/test asan
          - name: linux-x86_64
            runner: ubuntu-24.04
            run: scripts/test-package && scripts/test-portable
          - name: linux-aarch64
            runner: ubuntu-24.04-arm
            run: scripts/test && scripts/test-package && scripts/test-portable
          - name: windows-x86_64
            runner: ubuntu-24.04
            run: scripts/package windows
          - name: macos-arm64
            runner: ubuntu-24.04
            run: scripts/test-macos
    runs-on: ${{ matrix.runner }}
    container: debian:12
    timeout-minutes: 90
    steps:
      # Without git, the checkout is a plain folder, and scripts/lint cannot list its files.
      - run: apt-get update && apt-get install --yes --no-install-recommends git ca-certificates curl bzip2
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ${{ matrix.run }}
      - if: ${{ !startsWith(matrix.name, 'checks') }} # whose packages are not optimised
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          if-no-files-found: error
          path: |
            build/release/packages/*.deb
            build/portable/packages
            build/windows/packages
            build/macos/packages

  # The cross-compiled wheels, on the systems that they are for.
  wheel:
    needs: debian
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: windows-x86_64, runner: windows-latest, python: "3.10" }
          - { name: macos-arm64, runner: macos-latest, python: "3.x" }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: built
      - run: pip install pytest built/*/packages/*.whl
      - run: needle build apps/demo/gen3/demo.safetensors --tools apps/demo/tools.json --out demo.cact
      - run: needle generate --model demo.cact --prompt "turn on the kitchen light" | grep set_light
      - run: pytest test/python

  # From source, with Apple's Clang and Homebrew's libraries.
  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - run: scripts/install-dependencies
      - run: cmake --preset release && cmake --build --preset release && ctest --preset release
      - run: pip install . pytest && pytest test/python

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [debian, wheel, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: built
      - name: Attach the programs, the wheels and their checksums to the tag
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir release && find built -type f -exec mv {} release \;
          cd release
          test -f "needle-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz" # the tag is the project's version
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." ./* ../SHA256SUMS
