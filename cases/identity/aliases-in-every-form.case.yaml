description: An aliased principal matches under each alias, in the field, the condition and both negations, but not under a federated domain.
mesh:
  trustDomain: north.test
  trustDomainAliases: [south.test, east.test]
  caCertificates: [{trustDomains: [partner.test]}]
workloads:
  field: {ports: {8080: http, 5432: tcp}}
  not-field: {ports: {8080: http, 5432: tcp}}
  when: {ports: {8080: http, 5432: tcp}}
  not-when: {ports: {8080: http, 5432: tcp}}
requests:
- from: [north.test/ns/shop/sa/web, south.test/ns/shop/sa/web, east.test/ns/shop/sa/web]
  to: everywhere
  expect: allow
  except: [{to: [not-field, not-when], expect: deny}]
- from: [partner.test/ns/shop/sa/web, south.test/ns/shop/sa/cart]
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
  - from: [{source: {principals: [south.test/ns/shop/sa/web]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notPrincipals: [south.test/ns/shop/sa/web]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: source.principal, values: [south.test/ns/shop/sa/web]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: source.principal, notValues: [south.test/ns/shop/sa/web]}]
