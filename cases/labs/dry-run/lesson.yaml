order: 5
title: Shadow counters, and why a shadow result is not always what promotion does
steps:
- title: A DENY on trial
  case: 1-shadow.case.yaml
  say: |
    The annotation puts this policy in Envoy's shadow rules, which are evaluated and
    counted, and not enforced.
  ask: [verdict, counters]
  then: |
    Note the names: a dot follows the last underscore of `istio_dry_run_deny_`, and the
    plain `rbac.denied` never moves. An alert on that one stays silent in a dry run.
- title: An ALLOW on trial
  case: 2-beside.case.yaml
  say: |
    `reads` is enforced, and `writes` is on trial. For each request, say what happens
    and what the shadow rules record.
  ask: [verdict, dryRun, counters]
  then: |
    The shadow rules have `writes` alone, and know nothing of `reads`. So the dashboard
    now shows a shadow denial for every GET.
- title: Promote it
  case: 3-promoted.case.yaml
  say: |
    Despite that, the annotation is removed. Does GET break?
  ask: [verdict]
  then: |
    Enforced ALLOW policies add up, so the shadow denials were a false alarm. They
    foretell promotion only for a workload's first ALLOW policy.
    `meshverdict explain` shows all three: now, in shadow, and once promoted.
