# Keeps a fresh snapshot for reviews. It names every user and job, so use this in a private repository only.
name: sacctsync snapshot

on:
  schedule:
    - cron: "17 * * * *"
  workflow_run:
    workflows: [sacctsync apply]
    types: [completed]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  snapshot:
    runs-on: [self-hosted, slurm]
    env:
      STATE_DIRECTORY: /var/lib/sacctsync
    steps:
      - uses: actions/checkout@v4
      - name: Install sacctsync
        env:
          SACCTSYNC_GIT_URL: ${{ vars.SACCTSYNC_GIT_URL }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "git+${SACCTSYNC_GIT_URL:?set this repository variable}"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Take a snapshot
        # A year of usage lets a review show what a new allocation leaves.
        run: sacctsync snapshot -c sacctsync.yaml --usage-since 366d > "$RUNNER_TEMP/snapshot.json"
      - uses: actions/upload-artifact@v4
        with:
          name: snapshot
          path: ${{ runner.temp }}/snapshot.json
          retention-days: 3
