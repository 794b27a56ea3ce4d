description: An exact principal matches one account, as a field and as a condition, and its negation matches everyone else.
workloads:
  field: {ports: {8080: http, 5432: tcp}}
  not-field: {ports: {8080: http, 5432: tcp}}
  when: {ports: {8080: http, 5432: tcp}}
  not-when: {ports: {8080: http, 5432: tcp}}
requests:
- from: [shop/web, bank/teller]
  to: everywhere
  expect: allow
  except: [{to: [not-field, not-when], expect: deny}]
- from: [shop/web-2, shop/we, shop/my-web, shops/web, bank/web, shop/teller, web/shop, unmeshed]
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
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web, cluster.local/ns/bank/sa/teller]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notPrincipals: [cluster.local/ns/shop/sa/web, cluster.local/ns/bank/sa/teller]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: source.principal, values: [cluster.local/ns/shop/sa/web, cluster.local/ns/bank/sa/teller]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: source.principal, notValues: [cluster.local/ns/shop/sa/web, cluster.local/ns/bank/sa/teller]}]
