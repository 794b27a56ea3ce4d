description: A gRPC call is a POST whose denial is status 200 with gRPC status 7; plain HTTP/2 on the same port gets 403.
workloads: {cart: {ports: {9090: grpc}}}
requests:
- {from: default/cli, to: cart, path: [/shop.Cart/Get, /shop.Cart/Add], expect: {verdict: allow, status: 200, rule: 0}}
- {from: default/cli, to: cart, path: /shop.Cart/Empty, expect: {verdict: deny, status: 200, grpcStatus: 7}}
- {from: default/cli, to: cart, path: [/shop.Carts/Get, /shop.Stock/Get], expect: {verdict: deny, status: 200, grpcStatus: 7}}
- {from: default/cli, to: cart, protocol: http2, method: POST, path: /shop.Cart/Empty, expect: {verdict: deny, status: 403}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: cart}
spec:
  rules:
  - to: [{operation: {methods: [POST], paths: ["/shop.Cart/*"], notPaths: ["*/Empty"]}}]
  - to: [{operation: {methods: [GET], paths: ["/shop.Stock/*"]}}]
