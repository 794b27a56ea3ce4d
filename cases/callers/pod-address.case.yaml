description: A TCP call to a pod's address carries no mTLS, so it escapes a DENY on identity, fails an ALLOW on it and is refused under STRICT. An HTTP call goes by its Host, and keeps its mTLS.
workloads: {barred: {ports: {8080: http, 5432: tcp}}, listed: {ports: {8080: http, 5432: tcp}}, strict: {ports: {8080: http, 5432: tcp}}}
requests:
- from: shop/web
  to: ["barred:8080", "barred:5432", "listed:8080", "listed:5432", "strict:8080", "strict:5432"]
  direct: [false, true]
  expect: allow
  except:
  - {to: barred, expect: deny}
  - {to: "barred:5432", direct: true, expect: allow}
  - {to: "listed:5432", direct: true, expect: deny}
  - {to: "strict:5432", direct: true, expect: {verdict: refused, at: strict}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: barred}
spec:
  selector: {matchLabels: {app: barred}}
  action: DENY
  rules:
  - from: [{source: {namespaces: [shop]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: listed}
spec:
  selector: {matchLabels: {app: listed}}
  rules:
  - from: [{source: {namespaces: [shop]}}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: strict}
spec:
  selector: {matchLabels: {app: strict}}
  mtls: {mode: STRICT}
