# Prometheus alert rules for `toolkit poll --metrics-port`, scraped as the job "toolkit".
# docs/runbook.md says what to do about each.
groups:
  - name: toolkit
    rules:
      - alert: ToolkitNoLeader
        expr: absent(toolkit_leader{job="toolkit"} == 1)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No poller holds the lock, so no change is reaching search.
      - alert: ToolkitUnreachable
        expr: up{job="toolkit"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes, so none of its other alerts can fire."
      - alert: ToolkitStalled
        expr: toolkit_silence_seconds > 120
        labels: { severity: page }
        annotations:
          summary: "The poller on {{ $labels.instance }} has ended no cycle for two minutes."
      - alert: ToolkitLagging
        expr: max by (job, entity) (toolkit_lag_seconds) > 60
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "A change to {{ $labels.entity }} has waited {{ $value | humanizeDuration }}."
      - alert: ToolkitProblem
        expr: toolkit_problem == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.entity }}: {{ $labels.kind }}. `toolkit status` says why."
      - alert: ToolkitOutboxUnreadable
        expr: toolkit_outbox_up == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} cannot read the outbox, so it reports no lag."
      - alert: ToolkitUnverified
        expr: max by (job, entity) (toolkit_unverified) == 1
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "The index of {{ $labels.entity }} is not known to be right. `toolkit status` says why."
      - alert: ToolkitRepairing
        expr: max by (job, entity) (increase(toolkit_audit_repairs_total[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "The audit is mending {{ $labels.entity }} documents that no signal covered."
      - alert: ToolkitDeadLetters
        expr: max by (job, entity) (toolkit_outbox_rows{state="dead_letters"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value }} rows of {{ $labels.entity }} are parked. See `toolkit deadletters`."
