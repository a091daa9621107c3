# Applies the last reviewed commit again, so that groups, dates and allocations take effect between merges.
name: sacctsync scheduled

on:
  schedule:
    - cron: "2,17,32,47 * * * *"
  workflow_dispatch:

permissions:
  contents: read

# Not the group of sacctsync-apply.yml, where this run would cancel a merge that waits. flock keeps the two apart.
concurrency: sacctsync-scheduled

jobs:
  scheduled:
    runs-on: [self-hosted, slurm]
    env:
      STATE_DIRECTORY: /var/lib/sacctsync
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install sacctsync
        env:
          SACCTSYNC_GIT_URL: ${{ vars.SACCTSYNC_GIT_URL }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "git+${SACCTSYNC_GIT_URL:?set this repository variable}"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Apply
        run: |
          exec 9> "$STATE_DIRECTORY/pipeline.lock"
          flock 9
          commit=$(cat "$STATE_DIRECTORY/reviewed-commit" || true)
          git checkout --quiet "${commit:?no commit was reviewed yet: merge a pull request}"
          sacctsync apply -c sacctsync.yaml --yes
