description: A check has its proxy's identity, and the authorizer's sidecar denies it with a 403, which over gRPC is an error.
namespace: shop
workloads:
  orders: {}
  stock: {}
  cart: {}
  reviews: {}
  guard: {namespace: auth, ports: {4180: http, 9191: grpc}}
mesh:
  extensionProviders:
  - {name: by-http, envoyExtAuthzHttp: {service: guard.auth.svc.cluster.local, port: 4180, pathPrefix: /check, failOpen: true}}
  - {name: by-grpc, envoyExtAuthzGrpc: {service: guard.auth.svc.cluster.local, port: 9191, failOpen: true}}
requests:
- {from: unmeshed, to: [orders, cart], authorizer: allow, expect: {verdict: allow, authorizerCalled: true}}
- {from: unmeshed, to: [orders, cart], authorizer: deny, expect: {verdict: deny, authorizerCalled: true}}
- {from: unmeshed, to: orders, path: /private, expect: {verdict: deny, status: 403, authorizerCalled: false}}
- {from: unmeshed, to: stock, authorizer: allow, expect: {verdict: deny, status: 403, authorizerCalled: false}}
- {from: unmeshed, to: reviews, authorizer: deny, expect: {verdict: allow, authorizerCalled: false}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: proxies, namespace: auth}
spec:
  rules:
  - from: [{source: {serviceAccounts: [shop/orders, shop/cart]}}]
    to: [{operation: {notPaths: [/check/private]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec: {selector: {matchLabels: {app: orders}}, action: CUSTOM, provider: {name: by-http}, rules: [{}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: stock}
spec: {selector: {matchLabels: {app: stock}}, action: CUSTOM, provider: {name: by-http}, rules: [{}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: cart}
spec: {selector: {matchLabels: {app: cart}}, action: CUSTOM, provider: {name: by-grpc}, rules: [{}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reviews}
spec: {selector: {matchLabels: {app: reviews}}, action: CUSTOM, provider: {name: by-grpc}, rules: [{}]}
