description: Naming one alias in trustDomains names them all, so the field cannot tell an old domain from the new one.
mesh:
  trustDomain: north.test
  trustDomainAliases: [south.test]
  caCertificates: [{trustDomains: [partner.test]}]
workloads: {field: {ports: {8080: http, 5432: tcp}}, not-field: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [north.test/ns/shop/sa/web, south.test/ns/shop/sa/web]
  to: everywhere
  expect: allow
  except: [{to: not-field, expect: deny}]
- from: [partner.test/ns/shop/sa/web, unmeshed]
  to: everywhere
  expect: deny
  except: [{to: not-field, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - from: [{source: {trustDomains: [south.test]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notTrustDomains: [south.test]}}]
