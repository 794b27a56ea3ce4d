description: A dry-run ALLOW loses its HTTP rules on a TCP port as an enforced one would, and so shows the outage ahead.
workloads: {reads: {ports: {8080: http, 5432: tcp}}, nothing: {ports: {8080: http, 5432: tcp}}}
requests:
- from: shop/web
  to: everywhere
  expect: {verdict: allow, dryRun: deny}
  except: [{to: "reads:8080", expect: {verdict: allow, dryRun: allow}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads, annotations: {istio.io/dry-run: "true"}}
spec:
  selector: {matchLabels: {app: reads}}
  rules:
  - to: [{operation: {methods: [GET]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing, annotations: {istio.io/dry-run: "true"}}
spec:
  selector: {matchLabels: {app: nothing}}
