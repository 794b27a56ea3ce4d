description: A selector matches when the workload has all of its labels with the same values, whatever others it has.
workloads:
  same: {labels: {app: web, tier: front}}
  more: {labels: {app: web, tier: front, version: v2}}
  fewer: {labels: {app: web}}
  other-value: {labels: {app: web, tier: frontend}}
  other-case: {labels: {app: web, tier: Front}}
requests:
- from: [shop/cli, unmeshed]
  to: everywhere
  expect: allow
  except: [{to: [same, more], expect: deny}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing}
spec:
  selector: {matchLabels: {app: web, tier: front}}
