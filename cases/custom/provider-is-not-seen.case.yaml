description: A provider that the proxy does not see is never asked, and fails closed; its neighbour in scope is asked.
namespace: shop
mesh:
  extensionProviders:
  - {name: far, envoyExtAuthzGrpc: {service: far.auth.svc.cluster.local, port: 9000}}
  - {name: near, envoyExtAuthzGrpc: {service: near.shop.svc.cluster.local, port: 9000}}
workloads:
  orders: {ports: {8080: http, 5432: tcp}}
  cart: {}
  far: {namespace: auth, kind: unmeshed, ports: {9000: grpc}}
  near: {kind: unmeshed, ports: {9000: grpc}}
requests:
- {from: unmeshed, to: ["orders:8080", "orders:5432"], expect: {verdict: deny, authorizerCalled: false}}
- {from: unmeshed, to: cart, expect: {verdict: allow, authorizerCalled: true}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask-far}
spec: {selector: {matchLabels: {app: orders}}, action: CUSTOM, provider: {name: far}, rules: [{}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask-near}
spec: {selector: {matchLabels: {app: cart}}, action: CUSTOM, provider: {name: near}, rules: [{}]}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default}
spec:
  egress: [{hosts: ["./*", "istio-system/*"]}]
