# Applies a merged pull request, as far as its plan was reviewed. The runner needs Slurm's commands and gh.
name: sacctsync apply

on:
  push:
    branches: [main]

permissions:
  actions: read
  contents: read
  pull-requests: read

concurrency: sacctsync-apply

jobs:
  apply:
    runs-on: [self-hosted, slurm]
    env:
      GH_TOKEN: ${{ github.token }}
      # It must outlast a job: it holds the history and what was last applied.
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
      - name: Fetch the reviewed plan
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq '.[:1][].head.sha')
          run=$(gh run list --workflow sacctsync-review.yml --commit "${head:?this commit came from no pull request}" \
            --status success --limit 1 --json databaseId --jq '.[].databaseId')
          gh run download "${run:?the pull request has no plan}" --name plan --dir "$RUNNER_TEMP"
      - name: Apply
        # Once a commit has passed the comparison, the scheduled runs follow it. Exit code 3 means that something is held.
        run: |
          exec 9> "$STATE_DIRECTORY/pipeline.lock"
          flock 9
          sacctsync apply -c sacctsync.yaml --plan "$RUNNER_TEMP/plan.json" --dry-run > /dev/null || [ $? -eq 3 ]
          echo "$GITHUB_SHA" > "$STATE_DIRECTORY/reviewed-commit"
          sacctsync apply -c sacctsync.yaml --plan "$RUNNER_TEMP/plan.json" --yes --exit-code
