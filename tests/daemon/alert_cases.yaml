rule_files: [../../src/sacctsync/shipped/prometheus/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a short outage wakes no one, and a long one does
    interval: 5m
    input_series:
      - {series: 'sacctsync_info', values: 1x400}
      - {series: 'sacctsync_state{state="failing"}', values: 1x6 0 1x30}
      - {series: 'sacctsync_files_broken', values: 0x400}
      - {series: 'sacctsync_fetch_failed', values: 0x400}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="SacctsyncFailing"}', value: 1}
  - name: broken files are a warning while the last good ones work
    interval: 5m
    input_series:
      - {series: 'sacctsync_info', values: 1x400}
      - {series: 'sacctsync_state{state="failing"}', values: 1x400}
      - {series: 'sacctsync_pending_changes', values: 0x400}
      - {series: 'sacctsync_files_broken', values: 1x400}
      - {series: 'sacctsync_fetch_failed', values: 1x400}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="SacctsyncFilesBroken"}', value: 1}
          - {labels: '{alertname="SacctsyncFetchFailing"}', value: 1}
  - name: a weekly daemon is overdue only after its next run was due
    interval: 5m
    input_series:
      - {series: 'sacctsync_info', values: 1x400}
      - {series: 'sacctsync_last_run_timestamp_seconds', values: 0x400}
      - {series: 'sacctsync_next_run_timestamp_seconds', values: 100800x400}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 27h
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 31h
        exp_samples:
          - {labels: '{alertname="SacctsyncOverdue"}', value: 1}
  - name: a timer is overdue after a day
    interval: 5m
    input_series:
      - {series: 'sacctsync_info', values: 1x400}
      - {series: 'sacctsync_last_run_timestamp_seconds', values: 0x400}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 27h
        exp_samples:
          - {labels: '{alertname="SacctsyncOverdue"}', value: 1}
  - name: drift is expected while paused
    interval: 5m
    input_series:
      - {series: 'sacctsync_info', values: 1x400}
      - {series: 'sacctsync_state{state="failing"}', values: 0x400}
      - {series: 'sacctsync_pending_changes', values: 3x400}
      - {series: 'sacctsync_files_broken', values: 0x400}
      - {series: 'sacctsync_fetch_failed', values: 0x400}
      - {series: 'sacctsync_paused', values: 1x400}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="SacctsyncPaused"}', value: 1}
  - name: what a person should see by day
    interval: 5m
    input_series:
      - {series: 'sacctsync_info', values: 1x400}
      - {series: 'sacctsync_state{state="failing"}', values: 0x400}
      - {series: 'sacctsync_pending_changes', values: 3x400}
      - {series: 'sacctsync_files_broken', values: 0x400}
      - {series: 'sacctsync_fetch_failed', values: 0x400}
      - {series: 'sacctsync_paused', values: 0x400}
      - {series: 'sacctsync_held_changes', values: 2x400}
      - {series: 'sacctsync_findings{code="limit-stale",severity="error"}', values: 1x400}
      - {series: 'sacctsync_findings{code="quota-used-up",severity="error"}', values: 1x400}
      - {series: 'sacctsync_quota_used_seconds{account="a"}', values: 95x400}
      - {series: 'sacctsync_quota_limit_seconds{account="a"}', values: 100x400}
      - {series: 'sacctsync_quota_used_seconds{account="closed"}', values: 5x400}
      - {series: 'sacctsync_quota_limit_seconds{account="closed"}', values: 0x400}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="SacctsyncDrift"}', value: 1}
          - {labels: '{alertname="SacctsyncHeld"}', value: 1}
          - {labels: '{alertname="SacctsyncFinding"}', value: 1}
          - {labels: '{alertname="SacctsyncQuotaNearlyUsed"}', value: 1}
  - name: allocations have levels of their own, and an account's end is told two weeks ahead
    interval: 5m
    input_series:
      - {series: 'sacctsync_info', values: 1x100}
      - {series: 'sacctsync_mail_unsent', values: 2x100}
      - {series: 'sacctsync_findings{code="allocation-used-up",severity="error"}', values: 1x100}
      - {series: 'sacctsync_quota_used_seconds{account="unwarned"}', values: 95x100}
      - {series: 'sacctsync_quota_limit_seconds{account="unwarned"}', values: 100x100}
      - {series: 'sacctsync_allocation_warn_ratio{account="unwarned"}', values: 0x100}
      - {series: 'sacctsync_allocation_warn_ratio{account="warned"}', values: 0.8x100}
      - {series: 'sacctsync_account_end_timestamp_seconds{account="soon"}', values: 1000000x100}
      - {series: 'sacctsync_account_end_timestamp_seconds{account="later"}', values: 2000000x100}
    promql_expr_test:
      - expr: count by (alertname, account) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="SacctsyncAllocationWarning",account="warned"}', value: 1}
          - {labels: '{alertname="SacctsyncAccountEnding",account="soon"}', value: 1}
          - {labels: '{alertname="SacctsyncMailUnsent"}', value: 1}
  - name: no metrics at all
    interval: 5m
    input_series:
      - {series: 'sacctsync_info', values: 1x2}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="SacctsyncAbsent"}', value: 1}
