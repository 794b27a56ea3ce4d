description: An account matches by namespace and name, as a field and as a condition, and a bare name means the policy's namespace.
namespace: shop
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
- from: [bank/web, shop/teller, shop/web-2, shop/cobweb, banks/teller, default/web, unmeshed]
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
  - from: [{source: {serviceAccounts: [web, bank/teller]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notServiceAccounts: [web, bank/teller]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: source.serviceAccount, values: [web, bank/teller]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: source.serviceAccount, notValues: [web, bank/teller]}]
