description: With no forwarded address, the remote address is the peer's, as a field and as a condition.
workloads:
  field: {ports: {8080: http, 5432: tcp}}
  not-field: {ports: {8080: http, 5432: tcp}}
  when: {ports: {8080: http, 5432: tcp}}
  not-when: {ports: {8080: http, 5432: tcp}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  ip: [203.0.113.64, 203.0.113.127, 192.0.2.7]
  expect: allow
  except: [{to: [not-field, not-when], expect: deny}]
- from: [shop/web, unmeshed]
  to: everywhere
  ip: [203.0.113.63, 203.0.113.128, 192.0.2.6, 192.0.2.70]
  expect: deny
  except: [{to: [not-field, not-when], expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - from: [{source: {remoteIpBlocks: [203.0.113.64/26, 192.0.2.7]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - from: [{source: {notRemoteIpBlocks: [203.0.113.64/26, 192.0.2.7]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: remote.ip, values: [203.0.113.64/26, 192.0.2.7]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: remote.ip, notValues: [203.0.113.64/26, 192.0.2.7]}]
