order: 1
title: From two policies to two Envoy filters, and what their order does
steps:
- title: Write two policies
  case: 1-write.case.yaml
  say: |
    `orders` serves HTTP on port 8080 and a database protocol on 9432.
    Write two policies for it: one denies every path that starts with /admin,
    and one allows GET.
  edit: {file: policies.yaml, from: policies.skeleton.yaml}
  lint: deny-cuts-tcp
  then: |
    A TCP connection has no path. Istio drops that field from a DENY rule there,
    and a rule with nothing left matches everything. The lab `tcp-deny` mends this.
- title: Predict from the order
  case: 2-predict.case.yaml
  say: |
    With these two actions, a sidecar asks two questions, in this order:
      1. Does a DENY rule match? Then deny.
      2. Is there an ALLOW policy? Then deny, unless one of its rules matches.
  ask: [verdict]
  then: |
    `/admin*` is a prefix of text, not of path segments: it takes /administrator too.
- title: Be istiod
  case: 3-filters.case.yaml
  say: |
    Envoy knows nothing of policies. istiod turns each action into one RBAC filter.
    Do that by hand: the DENY filter first, then the ALLOW filter.
    Each filter that sees a request adds 1 to `allowed` or to `denied`, and the two
    filters share those counters.
  edit: {file: filters.yaml, from: filters.skeleton.yaml, filtersOf: orders}
  ask: [counters]
  then: |
    One request got through, yet `allowed` is 3: it counts filters passed, not
    requests served. POST /products was allowed by one filter and denied by the next.
- title: Swap the filters
  case: 4-swap.case.yaml
  say: |
    Put the ALLOW filter before the DENY filter. Can an ALLOW now win?
  edit: {file: swapped.yaml, from: filters.yaml, filtersOf: orders}
  ask: [verdict, counters]
  then: |
    No verdict moved. To a filter, "allow" only means "ask the next one", so a request
    must pass them all. The order decides who denies it, and what is counted first.
- title: Remove the ALLOW filter
  case: 5-remove.case.yaml
  say: |
    Delete the ALLOW filter, and keep the DENY filter.
  edit: {file: deny-only.yaml, from: swapped.yaml, filtersOf: orders}
  ask: [verdict, counters]
  then: |
    Denying by default was the ALLOW filter's work. Delete a workload's last ALLOW
    policy and it opens up in just this way.
- title: Move the DENY into the shadow
  case: 6-shadow.case.yaml
  say: |
    Rename the filter's `rules` to `shadow_rules`, and beside it add
    `shadow_rules_stat_prefix: istio_dry_run_deny_`.
    That is what istiod makes of the dry-run policy below.
  edit: {file: shadow.yaml, from: deny-only.yaml, filtersOf: orders}
  ask: [verdict, counters]
  then: |
    Shadow rules only count. With no `rules` left the filter decides nothing, so even
    `allowed` stays at 0 while every request passes.
