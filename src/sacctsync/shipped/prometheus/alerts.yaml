# Alert rules for sacctsync. Only "critical" is meant to wake someone. docs/operations.md says what to do about each.
groups:
  - name: sacctsync
    rules:
      - alert: SacctsyncAbsent
        expr: absent(sacctsync_info)
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: No sacctsync reports metrics, so accounts may no longer follow their files.

      - alert: SacctsyncOverdue
        # The daemon says when its next run is due. A timer does not: a day is allowed between its runs.
        expr: >-
          time() - sacctsync_next_run_timestamp_seconds > 2 * 3600
          or (time() - sacctsync_last_run_timestamp_seconds > 26 * 3600 unless sacctsync_next_run_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: sacctsync on {{ $labels.instance }} has missed its runs.

      - alert: SacctsyncFailing
        # Runs that finish on the last good files have the next two alerts instead.
        expr: >-
          sacctsync_state{state="failing"} == 1
          unless ignoring (state) (sacctsync_pending_changes == 0 and sacctsync_files_broken + sacctsync_fetch_failed > 0)
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: sacctsync on {{ $labels.instance }} has been failing for an hour.

      - alert: SacctsyncFilesBroken
        expr: sacctsync_files_broken == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The newest files on {{ $labels.instance }} cannot be used, and leavers are not removed.

      - alert: SacctsyncFetchFailing
        expr: sacctsync_fetch_failed == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: sacctsync on {{ $labels.instance }} cannot fetch its repository, and leavers are not removed.

      - alert: SacctsyncHeld
        expr: sacctsync_held_changes > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} changes on {{ $labels.instance }} wait for a person."

      - alert: SacctsyncPaused
        expr: sacctsync_paused == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: sacctsync on {{ $labels.instance }} has been paused for a day.

      - alert: SacctsyncDrift
        expr: sacctsync_pending_changes > 0 and sacctsync_paused == 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Slurm differs from the files on {{ $labels.instance }} by {{ $value }} changes.

      - alert: SacctsyncFinding
        expr: sacctsync_findings{severity="error", code!="quota-used-up", code!="allocation-used-up"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: sacctsync status reports {{ $labels.code }}.

      - alert: SacctsyncQuotaNearlyUsed
        # An allocation has levels of its own.
        expr: >-
          sacctsync_quota_used_seconds / (sacctsync_quota_limit_seconds > 0) >= 0.9
          unless sacctsync_allocation_warn_ratio
        for: 1h
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.account }}{{ $labels.qos }} on {{ $labels.cluster }} has used
            {{ $value | humanizePercentage }} of its {{ $labels.tres }} quota.

      - alert: SacctsyncAllocationWarning
        expr: sacctsync_allocation_warn_ratio > 0
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.account }} on {{ $labels.cluster }} has reached
            {{ $value | humanizePercentage }} of its {{ $labels.tres }} allocation.

      - alert: SacctsyncAccountEnding
        expr: sacctsync_account_end_timestamp_seconds - time() < 14 * 86400
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.account }} on {{ $labels.cluster }} closes within 14 days."

      - alert: SacctsyncMailUnsent
        expr: sacctsync_mail_unsent > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: sacctsync on {{ $labels.instance }} cannot send its mail to contacts.
