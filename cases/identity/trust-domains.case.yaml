description: A trust domain matches whole, as a field and as a condition, and its negation matches everyone else.
mesh:
  caCertificates: [{trustDomains: [partner.test, partner.test.eu, my.partner.test]}]
workloads:
  field: {ports: {8080: http, 5432: tcp}}
  not-field: {ports: {8080: http, 5432: tcp}}
  when: {ports: {8080: http, 5432: tcp}}
  not-when: {ports: {8080: http, 5432: tcp}}
requests:
- from: [partner.test/ns/shop/sa/web, partner.test/ns/bank/sa/teller]
  to: everywhere
  expect: allow
  except: [{to: [not-field, not-when], expect: deny}]
- from: [partner.test.eu/ns/shop/sa/web, my.partner.test/ns/shop/sa/web, shop/web, unmeshed]
  to: everywhere
  expect: deny
  except: [{to: [not-field, not-when], expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - from: [{source: {trustDomains: [partner.test]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notTrustDomains: [partner.test]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: source.trustDomain, values: [partner.test]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: source.trustDomain, notValues: [partner.test]}]
