description: A port matches exactly, as a field and as a condition, on HTTP and on TCP.
workloads:
  field: {ports: {8080: http, 8081: http, 5432: tcp, 543: tcp}}
  not-field: {ports: {8080: http, 8081: http, 5432: tcp, 543: tcp}}
  when: {ports: {8080: http, 8081: http, 5432: tcp, 543: tcp}}
  not-when: {ports: {8080: http, 8081: http, 5432: tcp, 543: tcp}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  expect: deny
  except:
  - {to: ["field:8080", "field:5432", "when:8080", "when:5432"], expect: allow}
  - {to: ["not-field:8081", "not-field:543", "not-when:8081", "not-when:543"], expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - to: [{operation: {ports: ["8080", "5432"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - to: [{operation: {notPorts: ["8080", "5432"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: destination.port, values: ["8080", "5432"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: destination.port, notValues: ["8080", "5432"]}]
