description: A MUTUAL server requires a client certificate and gives its identity to the policy.
workloads:
  door: {kind: gateway, ports: {443: {protocol: https, tls: MUTUAL}}}
  web: {}
requests:
- from: [partner/billing, partner/other]
  via: door:443
  to: web
  method: [GET, PUT]
  expect: {verdict: deny, status: 403, at: door}
  except: [{from: partner/billing, method: GET, expect: allow}]
- {from: partner/billing, via: "door:443", to: web, cert: [expired, untrusted, none], expect: {verdict: refused, at: door}}
- {from: unmeshed, via: "door:443", to: web, expect: {verdict: refused, at: door}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door}
spec:
  selector: {matchLabels: {app: door}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/partner/sa/billing]}}]
    to: [{operation: {methods: [GET]}}]
