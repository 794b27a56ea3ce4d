description: A DISABLE namespace turns auto mTLS off for its Services, so a STRICT workload in it refuses even meshed callers.
workloads:
  strict: {namespace: legacy, ports: {8080: http, 5432: tcp}}
  permissive: {namespace: legacy, ports: {8080: http, 5432: tcp}}
  elsewhere: {namespace: shop, ports: {8080: http, 5432: tcp}}
requests:
- from: shop/web
  to: everywhere
  expect: allow
  except:
  - {to: strict, expect: {verdict: refused, at: strict}}
  - {to: permissive, expect: {verdict: deny, at: permissive}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: legacy}
spec:
  mtls: {mode: DISABLE}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: strict, namespace: legacy}
spec:
  selector: {matchLabels: {app: strict}}
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: permissive, namespace: legacy}
spec:
  selector: {matchLabels: {app: permissive}}
  mtls: {mode: PERMISSIVE}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-identity, namespace: istio-system}
spec:
  rules:
  - from: [{source: {principals: ["*"]}}]
