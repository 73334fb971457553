name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  notices:
    strategy:
      matrix:
        package: [estep, estep-python]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: cargo install --locked cargo-about@0.9.3 --features cli
      - name: Collect the licences of the crates that the package links
        run: >
          cargo about generate --locked --fail --manifest-path crates/${{ matrix.package }}/Cargo.toml
          --config .github/notices/about.toml --output-file LICENSE-THIRD-PARTY .github/notices/about.hbs
      - uses: actions/upload-artifact@v7
        with:
          name: notices-${{ matrix.package }}
          path: LICENSE-THIRD-PARTY
          if-no-files-found: error

  build:
    needs: notices
    strategy:
      matrix:
        include:
          # Built on Debian 12, since a binary can need a glibc as new as the one that it was linked to.
          - { os: ubuntu-24.04, container: "rust:bookworm", target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, container: "rust:bookworm", target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    defaults:
      run:
        shell: bash
    env:
      NAME: estep-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: notices-estep
      - run: rustup toolchain install stable --profile minimal --target ${{ matrix.target }} --no-self-update
      - run: cargo +stable build --locked --release --package estep --target ${{ matrix.target }}
      - name: Pack the command with its licences
        run: |
          mkdir "$NAME"
          cp "target/${{ matrix.target }}/release/estep${{ matrix.suffix }}" README.md LICENSE-* "$NAME"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz
          if-no-files-found: error

  wheels:
    needs: notices
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: notices-estep-python
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      # One abi3 wheel serves every Python from 3.11 on.
      - uses: PyO3/maturin-action@v1
        with:
          args: --locked --out dist
          manylinux: "2_28"
      - if: matrix.os == 'ubuntu-24.04'
        uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Run the examples of the installed wheel
        run: |
          python -m pip install "$(echo dist/*.whl)[dask]" pytest
          cd "$RUNNER_TEMP" && python -m pytest --doctest-modules --pyargs estep
      - uses: actions/upload-artifact@v7
        with:
          name: python-${{ matrix.os }}
          path: dist
          if-no-files-found: error

  publish:
    needs: [build, wheels]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz ./*.whl
        env:
          GH_TOKEN: ${{ github.token }}
