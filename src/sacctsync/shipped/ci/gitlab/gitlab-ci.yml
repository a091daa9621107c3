# Copy to .gitlab-ci.yml, in a private project: a snapshot names every user and job.
#
# CI/CD variables: SACCTSYNC_GIT_URL, and REVIEW_TOKEN, an access token (role Reporter, scope api) for merge requests.
# Schedules: one every 15 minutes, which applies and takes a snapshot, and a nightly one with the variable CHECK=drift.
# Snapshots and plans pass between pipelines through the project's package registry.

stages: [review, apply, observe]

variables:
  PROJECT_API: $CI_API_V4_URL/projects/$CI_PROJECT_ID
  WORK: $CI_PROJECT_DIR/.sacctsync

.install:
  before_script:
    - python3 -m venv "$WORK/venv"
    - '"$WORK/venv/bin/pip" install --quiet "git+${SACCTSYNC_GIT_URL:?set this CI/CD variable}"'
    - export PATH="$WORK/venv/bin:$PATH"

.on_slurm:
  extends: .install
  tags: [slurm]
  variables:
    # It must outlast a job: it holds the history and what was last applied.
    STATE_DIRECTORY: /var/lib/sacctsync

review:
  extends: .install
  stage: review
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - sacctsync validate -c sacctsync.yaml
    - |
      curl -fsSL -H "JOB-TOKEN: $CI_JOB_TOKEN" -o "$WORK/snapshot.json" \
        "$PROJECT_API/packages/generic/sacctsync-snapshot/newest/snapshot.json"
    # Exit code 3 means that something is held, which the comment shows.
    - |
      sacctsync plan -c sacctsync.yaml --state "$WORK/snapshot.json" \
        --format markdown --out "$WORK/plan.json" > "$WORK/plan.md" || [ $? -eq 3 ]
    - |
      curl -fsS -H "JOB-TOKEN: $CI_JOB_TOKEN" -o /dev/null --upload-file "$WORK/plan.json" \
        "$PROJECT_API/packages/generic/sacctsync-plan/${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}/plan.json"
    - |
      curl -fsS -H "PRIVATE-TOKEN: $REVIEW_TOKEN" -o /dev/null --data-urlencode "body@$WORK/plan.md" \
        "$PROJECT_API/merge_requests/$CI_MERGE_REQUEST_IID/notes"

apply:
  extends: .on_slurm
  stage: apply
  resource_group: sacctsync
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      head=$(curl -fsS -H "PRIVATE-TOKEN: $REVIEW_TOKEN" "$PROJECT_API/repository/commits/$CI_COMMIT_SHA/merge_requests" |
        python3 -c 'import json, sys; print(next((r["sha"] for r in json.load(sys.stdin) if r["state"] == "merged"), ""))')
    - |
      curl -fsSL -H "JOB-TOKEN: $CI_JOB_TOKEN" -o "$WORK/plan.json" \
        "$PROJECT_API/packages/generic/sacctsync-plan/${head:?this commit came from no merge request}/plan.json"
    # Once a commit has passed the comparison, the scheduled runs follow it.
    - sacctsync apply -c sacctsync.yaml --plan "$WORK/plan.json" --dry-run > /dev/null || [ $? -eq 3 ]
    - echo "$CI_COMMIT_SHA" > "$STATE_DIRECTORY/reviewed-commit"
    - sacctsync apply -c sacctsync.yaml --plan "$WORK/plan.json" --yes --exit-code

# Applies the last reviewed commit again, so that groups, dates and allocations take effect between merges.
scheduled:
  extends: .on_slurm
  stage: apply
  resource_group: sacctsync
  variables:
    GIT_DEPTH: "0"
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CHECK != "drift"
  script:
    - commit=$(cat "$STATE_DIRECTORY/reviewed-commit" || true)
    - 'git checkout --quiet "${commit:?no commit was reviewed yet: merge a merge request}"'
    - sacctsync apply -c sacctsync.yaml --yes

snapshot:
  extends: .on_slurm
  stage: observe
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  script:
    # A year of usage lets a review show what a new allocation leaves.
    - sacctsync snapshot -c sacctsync.yaml --usage-since 366d > "$WORK/snapshot.json"
    - |
      curl -fsS -H "JOB-TOKEN: $CI_JOB_TOKEN" -o /dev/null --upload-file "$WORK/snapshot.json" \
        "$PROJECT_API/packages/generic/sacctsync-snapshot/newest/snapshot.json"

drift:
  extends: .on_slurm
  stage: observe
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CHECK == "drift"
  script:
    - sacctsync plan -c sacctsync.yaml --exit-code
