description: A NetworkPolicy sees port 15008 of a tunnel, and behind a waypoint it sees that waypoint as the peer.
namespace: shop
workloads: {own-port: {}, tunnel-port: {}, only-web: {}, web: {}}
requests:
- {from: web, to: own-port, expect: {verdict: refused, at: own-port, policy: own-port}}
- {from: unmeshed, to: own-port, expect: allow}
- {from: web, to: tunnel-port, expect: allow}
- {from: unmeshed, to: tunnel-port, expect: {verdict: refused, at: tunnel-port}}
- {from: web, to: only-web, expect: {verdict: refused, at: only-web}}
- {from: web, to: "only-web:8080", direct: true, expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: own-port}
spec:
  podSelector: {matchLabels: {app: own-port}}
  ingress: [{ports: [{port: 8080}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: tunnel-port}
spec:
  podSelector: {matchLabels: {app: tunnel-port}}
  ingress: [{ports: [{port: 15008}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-web}
spec:
  podSelector: {matchLabels: {app: only-web}}
  ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]
