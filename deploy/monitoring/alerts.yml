# Prometheus alert rules for the webhook inbox: add this file to rule_files.
# Nodes that share a store report the same gauges, hence max and not sum.
groups:
  - name: webhook-inbox
    rules:
      - alert: WebhookInboxBacklog
        # Raise the limit for an inbox with a long `delay`.
        expr: max by (job, inbox) (caddy_webhook_inbox_oldest_pending_age_seconds) > 15 * 60
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: An event of {{ $labels.inbox }} has waited {{ $value | humanizeDuration }}. Run `caddy inbox status`.

      - alert: WebhookInboxAppDown
        expr: >
          sum by (job, inbox) (increase(caddy_webhook_inbox_attempts_total{outcome="outage"}[3m])) > 0
          unless sum by (job, inbox) (increase(caddy_webhook_inbox_attempts_total{outcome!="outage"}[3m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The app of {{ $labels.inbox }} is down. Its events are kept.

      - alert: WebhookInboxDeadEvents
        expr: max by (job, inbox) (caddy_webhook_inbox_events{state="dead"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.inbox }} has dead events. Fix the app, then run `caddy inbox replay --state dead`."

      - alert: WebhookInboxRefusals
        # Most of an hour's requests, and not only one or two.
        expr: >
          sum by (job, inbox) (increase(caddy_webhook_inbox_requests_total{outcome=~"refused|too_large"}[1h])) > 2.5
          and
          sum by (job, inbox) (increase(caddy_webhook_inbox_requests_total{outcome=~"refused|too_large"}[1h]))
          > sum by (job, inbox) (increase(caddy_webhook_inbox_requests_total{outcome=~"accepted|duplicate|proxied"}[1h]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.inbox }} refuses most requests. `caddy inbox status` gives the likely cause."

      - alert: WebhookInboxTurningAway
        expr: sum by (job, inbox) (increase(caddy_webhook_inbox_requests_total{outcome="unavailable"}[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.inbox }} keeps answering 503. The store may be full."

      - alert: WebhookInboxStoreFailing
        expr: caddy_webhook_inbox_store_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The store is failing on {{ $labels.instance }}, so providers get 503.

      - alert: WebhookInboxGone
        expr: absent(caddy_webhook_inbox_store_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No Caddy reports a webhook inbox. Not every provider retries.
