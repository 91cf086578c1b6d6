# Builds the files of a release when a version is tagged, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    env:
      CXAGENT_RELEASE_FILES: ${{ github.workspace }}/target/release-files
      CXAGENT_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: sudo apt-get update && sudo apt-get install --yes qemu-user
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/release "$CXAGENT_RELEASE_FILES"
      - run: scripts/test-install script deb uv pipx sdk npm
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/release-files

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: built
      # Both runners make the files that fit any processor, and one copy of each is kept.
      - run: mkdir files && cp --update=none built/*/* files/
      - run: cd files && sha256sum -- * > ../SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." files/* SHA256SUMS
