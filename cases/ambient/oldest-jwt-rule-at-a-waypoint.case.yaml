description: At a waypoint, the older of a namespace's two rules for one issuer verifies the token, whatever each is attached to.
namespace: shop
workloads: {orders: {}}
tokens:
  user: {claims: {iss: login.example.test, sub: ana}}
requests:
- {from: shop/web, to: orders, token: user, expect: {verdict: allow, received: {headers: {authorization: {present: true}}}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint}
spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: of-the-waypoint, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
  jwtRules: [{issuer: login.example.test}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: of-the-service, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  targetRefs: [{group: "", kind: Service, name: orders}]
  jwtRules: [{issuer: login.example.test, forwardOriginalToken: true}]
