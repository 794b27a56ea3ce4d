description: Between sidecars the SNI is Istio's own name for the Service and its port, and plaintext has none.
workloads:
  when: {ports: {80: {protocol: http, targetPort: 8080}, 81: http, 5432: tcp, 5433: tcp}}
  not-when: {ports: {80: {protocol: http, targetPort: 8080}, 81: http, 5432: tcp, 5433: tcp}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  expect: deny
  except:
  - {to: not-when, expect: allow}
  - {from: shop/web, to: ["when:80", "when:5432"], expect: allow}
  - {from: shop/web, to: ["not-when:80", "not-when:5432"], expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: connection.sni, values: [outbound_.80_._.when.default.svc.cluster.local, "outbound_.5432_.*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: connection.sni, notValues: [outbound_.80_._.not-when.default.svc.cluster.local, "outbound_.5432_.*"]}]
