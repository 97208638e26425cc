# docs/releasing.md. Each thing is published by a job of its own, so that a failed one can be run again alone.
name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  pack:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      version: ${{ steps.stamp.outputs.version }}
      channel: ${{ steps.stamp.outputs.channel }}
      source: ${{ steps.stamp.outputs.source }}
      image: ${{ steps.stamp.outputs.image }}
      image-tags: ${{ steps.stamp.outputs.image-tags }}
      redis-image: ${{ steps.stamp.outputs.redis-image }}
      charts: ${{ steps.stamp.outputs.charts }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The other tags decide whether this one becomes `latest`.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: azure/setup-helm@v5
        with:
          version: v4.2.0
      - run: npm ci --ignore-scripts
      - id: stamp
        run: node scripts/release.js stamp "$GITHUB_REF_NAME" "$GITHUB_REPOSITORY" >> "$GITHUB_OUTPUT"
      - run: |
          mkdir -p release/npm
          npm pack --loglevel warn --pack-destination release/npm
          helm package charts/redis-autopilot --destination release/chart
          cp package.json dist/sbom.cdx.json release/
      # It fails if npm has this version already.
      - run: npm publish ./release/npm/*.tgz --dry-run --loglevel warn --tag "$CHANNEL"
        env:
          CHANNEL: ${{ steps.stamp.outputs.channel }}
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: release

  test:
    needs: pack
    uses: ./.github/workflows/test.yaml

  image:
    needs: [pack, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # This puts the stamped package.json in place of the checkout's.
      - uses: actions/download-artifact@v8
        with:
          name: release
      - uses: docker/setup-qemu-action@v4
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      # The Dockerfile runs the command, so nothing is pushed unless it starts on both platforms.
      - id: push
        uses: docker/build-push-action@v7
        with:
          context: .
          file: docker/Dockerfile
          platforms: linux/amd64,linux/arm64
          build-args: REDIS_IMAGE=${{ needs.pack.outputs.redis-image }}
          tags: ${{ needs.pack.outputs.image-tags }}
          labels: |
            org.opencontainers.image.version=${{ needs.pack.outputs.version }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.source=${{ needs.pack.outputs.source }}
          provenance: mode=max
          # This one has the system's packages. The agent's are in the one below.
          sbom: true
          push: true
      - uses: actions/attest@v4
        with:
          subject-name: ${{ needs.pack.outputs.image }}
          subject-digest: ${{ steps.push.outputs.digest }}
          push-to-registry: true
          create-storage-record: false
      - uses: actions/attest@v4
        with:
          subject-name: ${{ needs.pack.outputs.image }}
          subject-digest: ${{ steps.push.outputs.digest }}
          sbom-path: sbom.cdx.json
          push-to-registry: true
          create-storage-record: false

  # The chart and the npm package name the image, so they come after it.
  chart:
    needs: [pack, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      packages: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
      - uses: azure/setup-helm@v5
        with:
          version: v4.2.0
      # Helm falls back on Docker's login, and the attestation needs that one.
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: push
        shell: bash
        run: |
          helm push chart/*.tgz "oci://$CHARTS" 2>&1 | tee pushed
          sed -n 's/^Digest: /digest=/p' pushed >> "$GITHUB_OUTPUT"
        env:
          CHARTS: ${{ needs.pack.outputs.charts }}
      - uses: actions/attest@v4
        with:
          subject-name: ${{ needs.pack.outputs.charts }}/redis-autopilot
          subject-digest: ${{ steps.push.outputs.digest }}
          push-to-registry: true
          create-storage-record: false

  npm:
    needs: [pack, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
      - run: npm publish ./npm/*.tgz --provenance --access public --loglevel warn --tag "$CHANNEL"
        env:
          CHANNEL: ${{ needs.pack.outputs.channel }}
          # Not needed once npm trusts this workflow as the package's publisher.
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}

  announce:
    needs: [pack, chart, npm]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
      - run: >-
          gh release create "$GITHUB_REF_NAME" sbom.cdx.json --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
          --latest="$IS_LATEST" --prerelease="$IS_PRERELEASE"
        env:
          GH_TOKEN: ${{ github.token }}
          IS_LATEST: ${{ needs.pack.outputs.channel == 'latest' }}
          IS_PRERELEASE: ${{ needs.pack.outputs.channel == 'next' }}
