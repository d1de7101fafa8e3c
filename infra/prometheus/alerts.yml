groups:
  - name: backbrief
    rules:
      - alert: BackbriefDown
        expr: up{job="backbrief"} == 0
        for: 5m
        annotations:
          summary: Backbrief's web process or its database does not answer, or the token was revoked.

      - alert: BackbriefUnhealthy
        expr: backbrief_healthy == 0
        for: 10m
        annotations:
          summary: The fleet is not getting its work done. `backbrief status` says why.

      - alert: BackbriefQueueOld
        # Work that a daily cap holds back is not late, and a cap holds back only the queues that call models.
        expr: >-
          backbrief_queue_oldest_seconds > 3600
          unless (backbrief_queue_oldest_seconds{queue=~"summaries|facts|judge|live"}
                  and on (instance) backbrief_capped == 1)
        for: 10m
        annotations:
          summary: Work on the {{ $labels.queue }} queue has waited {{ $value | humanizeDuration }}.

      - alert: BackbriefJobsParked
        expr: backbrief_queue_jobs{state="parked"} > 0
        annotations:
          summary: Jobs are parked on the {{ $labels.queue }} queue. Mend the cause, then run `backbrief retry`.

      - alert: BackbriefProviderFailing
        expr: >-
          increase(backbrief_provider_failures_total[1h]) >= 3
          and increase(backbrief_provider_failures_total[1h])
              > 0.5 * sum without (purpose, result) (increase(backbrief_provider_calls_total[1h]))
        for: 10m
        annotations:
          summary: Most calls to {{ $labels.provider }}/{{ $labels.model }} fail. Run `backbrief providers test`.

      - alert: BackbriefNearDailyCap
        expr: >-
          backbrief_spend_today_usd > 0.8 * backbrief_spend_cap_usd
          or backbrief_calls_today > 0.8 * backbrief_calls_cap
        for: 5m
        annotations:
          summary: Over 80% of a daily cap is used. Past it, hosted providers wait for midnight UTC.
