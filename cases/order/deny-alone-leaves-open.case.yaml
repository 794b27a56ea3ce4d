description: With only DENY policies, whatever they do not match is allowed and no rule is named.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, lab/web, labs/web, unmeshed]
  to: everywhere
  expect: {verdict: allow, policy: none}
  except: [{from: lab/web, expect: {verdict: deny, policy: default/no-lab, rule: 0, at: web}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-lab}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [lab]}}]
