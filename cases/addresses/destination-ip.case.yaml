description: The destination address is the pod's own, in either family.
workloads:
  inside: {ip: 198.51.100.15, labels: {app: when}, ports: {8080: http, 5432: tcp}}
  outside: {ip: 198.51.100.16, labels: {app: when}, ports: {8080: http, 5432: tcp}}
  inside-negated: {ip: 198.51.100.15, labels: {app: not-when}, ports: {8080: http, 5432: tcp}}
  outside-negated: {ip: 198.51.100.16, labels: {app: not-when}, ports: {8080: http, 5432: tcp}}
  dual: {labels: {app: when}, ports: {8080: http, 5432: tcp}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  expect: allow
  except: [{to: [outside, inside-negated, dual], expect: deny}]
- {from: [shop/web, unmeshed], to: ["dual:8080", "dual:5432"], ip: "2001:db8:a::7", expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: destination.ip, values: [198.51.100.12/30, "2001:db8::10"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: destination.ip, notValues: [198.51.100.12/30, "2001:db8::10"]}]
