# Checks a pull request and comments with its plan. Needs no Slurm. Copy sacctsync-*.yml to .github/workflows/.
name: sacctsync review

on: pull_request

permissions:
  actions: read
  contents: read
  pull-requests: write

concurrency:
  group: sacctsync-review-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    env:
      GH_TOKEN: ${{ github.token }}
      PULL_REQUEST: ${{ github.event.number }}
    steps:
      - uses: actions/checkout@v4
      - name: Install sacctsync
        env:
          SACCTSYNC_GIT_URL: ${{ vars.SACCTSYNC_GIT_URL }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "git+${SACCTSYNC_GIT_URL:?set this repository variable}"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Validate
        run: sacctsync validate -c sacctsync.yaml --format github
      - name: Fetch the newest snapshot
        run: |
          run=$(gh run list --workflow sacctsync-snapshot.yml --branch main --status success --limit 1 \
            --json databaseId --jq '.[].databaseId')
          gh run download "${run:?there is no snapshot yet: run that workflow once}" --name snapshot --dir "$RUNNER_TEMP"
      - name: Plan
        # Exit code 3 means that something is held, which the comment shows.
        run: |
          sacctsync plan -c sacctsync.yaml --state "$RUNNER_TEMP/snapshot.json" \
            --format markdown --out "$RUNNER_TEMP/plan.json" > "$RUNNER_TEMP/plan.md" || [ $? -eq 3 ]
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: ${{ runner.temp }}/plan.json
          overwrite: true
      - name: Comment
        run: gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/plan.md"
