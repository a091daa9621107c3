# Fails when Slurm differs from the files and the groups, or something is held. It writes nothing.
name: sacctsync drift

on:
  schedule:
    - cron: "43 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drift:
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
      - name: Look for drift
        run: sacctsync plan -c sacctsync.yaml --exit-code --format markdown >> "$GITHUB_STEP_SUMMARY"
