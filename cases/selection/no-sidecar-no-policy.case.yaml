description: A pod without a sidecar enforces nothing, whatever selects it.
workloads:
  bare: {kind: unmeshed, ports: {8080: http, 5432: tcp}}
  meshed: {ports: {8080: http, 5432: tcp}}
requests:
- {from: [shop/web, unmeshed], to: ["bare:8080", "bare:5432"], expect: {verdict: allow, policy: none}}
- {from: shop/web, to: ["meshed:8080", "meshed:5432"], expect: deny}
- {from: unmeshed, to: ["meshed:8080", "meshed:5432"], expect: refused}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing}
spec: {}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec:
  mtls: {mode: STRICT}
