# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy inbox, with a short outage, a stray refusal and one 503
    interval: 1m
    input_series:
      - {series: 'caddy_webhook_inbox_store_up{instance="a"}', values: 1x10 0 1x48}
      - {series: 'caddy_webhook_inbox_oldest_pending_age_seconds{inbox="stripe"}', values: 0x10 60 120 0x47}
      - {series: 'caddy_webhook_inbox_events{inbox="stripe",state="dead"}', values: 0x60}
      - {series: 'caddy_webhook_inbox_events{inbox="stripe",state="delivered"}', values: 0+1x60}
      - {series: 'caddy_webhook_inbox_attempts_total{inbox="stripe",outcome="outage"}', values: 0x10 60 120x48}
      - {series: 'caddy_webhook_inbox_attempts_total{inbox="stripe",outcome="delivered"}', values: 0x12 1x47}
      - {series: 'caddy_webhook_inbox_requests_total{inbox="stripe",outcome="accepted"}', values: 0x60}
      - {series: 'caddy_webhook_inbox_requests_total{inbox="stripe",outcome="refused"}', values: 0x10 1x49}
      - {series: 'caddy_webhook_inbox_requests_total{inbox="stripe",outcome="unavailable"}', values: 0x10 1x49}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 59m, exp_samples: []}

  - name: an app that stays down, behind two nodes
    interval: 1m
    input_series:
      - {series: 'caddy_webhook_inbox_oldest_pending_age_seconds{inbox="stripe",instance="a"}', values: 0+60x30}
      - {series: 'caddy_webhook_inbox_oldest_pending_age_seconds{inbox="stripe",instance="b"}', values: 0+60x30}
      - {series: 'caddy_webhook_inbox_attempts_total{inbox="stripe",instance="a",outcome="outage"}', values: 0+60x30}
      - {series: 'caddy_webhook_inbox_attempts_total{inbox="stripe",instance="a",outcome="delivered"}', values: 7x30}
    alert_rule_test:
      - {alertname: WebhookInboxBacklog, eval_time: 14m}
      - alertname: WebhookInboxBacklog
        eval_time: 20m
        exp_alerts:
          - exp_labels: {inbox: stripe, severity: critical}
            exp_annotations: {summary: An event of stripe has waited 20m 0s. Run `caddy inbox status`.}
      - alertname: WebhookInboxAppDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {inbox: stripe, severity: warning}
            exp_annotations: {summary: The app of stripe is down. Its events are kept.}

  - name: a dead event
    interval: 1m
    input_series:
      - {series: 'caddy_webhook_inbox_events{inbox="stripe",state="dead"}', values: 0 1 1 0}
    alert_rule_test:
      - alertname: WebhookInboxDeadEvents
        eval_time: 1m
        exp_alerts:
          - exp_labels: {inbox: stripe, severity: critical}
            exp_annotations: {summary: "stripe has dead events. Fix the app, then run `caddy inbox replay --state dead`."}
      - {alertname: WebhookInboxDeadEvents, eval_time: 3m}

  - name: the wrong secret on a quiet inbox, and scanners on a busy one
    interval: 1m
    input_series:
      - {series: 'caddy_webhook_inbox_requests_total{inbox="quiet",outcome="refused"}', values: 0x9 1x9 2x9 3x29}
      - {series: 'caddy_webhook_inbox_requests_total{inbox="quiet",outcome="accepted"}', values: 0x60}
      - {series: 'caddy_webhook_inbox_requests_total{inbox="busy",outcome="refused"}', values: 0+1x60}
      - {series: 'caddy_webhook_inbox_requests_total{inbox="busy",outcome="accepted"}', values: 0+50x60}
    alert_rule_test:
      - alertname: WebhookInboxRefusals
        eval_time: 40m
        exp_alerts:
          - exp_labels: {inbox: quiet, severity: warning}
            exp_annotations: {summary: quiet refuses most requests. `caddy inbox status` gives the likely cause.}

  - name: a store that fails, and then a Caddy that is gone
    interval: 1m
    input_series:
      - {series: 'caddy_webhook_inbox_store_up{instance="a"}', values: 0x15 stale}
      - {series: 'caddy_webhook_inbox_requests_total{inbox="stripe",outcome="unavailable"}', values: 0+2x15}
    alert_rule_test:
      - alertname: WebhookInboxStoreFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "The store is failing on a, so providers get 503."}
      - alertname: WebhookInboxTurningAway
        eval_time: 12m
        exp_alerts:
          - exp_labels: {inbox: stripe, severity: critical}
            exp_annotations: {summary: stripe keeps answering 503. The store may be full.}
      - {alertname: WebhookInboxGone, eval_time: 15m}
      - alertname: WebhookInboxGone
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No Caddy reports a webhook inbox. Not every provider retries.}
