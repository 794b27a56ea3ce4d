# The arguments `proxy router` make a proxy a gateway, and a gateway reads no PeerAuthentication.
description: A gateway pod with a log shipper beside it is still a gateway.
requests:
- {from: unmeshed, to: "door:80", path: /admin, expect: deny}
- {from: unmeshed, via: "door:80", to: orders, path: /cart, expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: edge}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: orders}
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: door, namespace: edge}
spec:
  selector: {matchLabels: {app: door}}
  template:
    metadata: {labels: {app: door, sidecar.istio.io/inject: "false"}}
    spec: {containers: [{name: istio-proxy, image: example.test/proxyv2, args: [proxy, router]}, {name: logs, image: example.test/logs}], serviceAccountName: door}
---
apiVersion: v1
kind: Service
metadata: {name: door, namespace: edge}
spec:
  selector: {app: door}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: door, namespace: edge}
spec:
  selector: {app: door}
  servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: all, namespace: edge}
spec:
  hosts: ["*"]
  gateways: [door]
  http: [{route: [{destination: {host: orders.shop.svc.cluster.local, port: {number: 8080}}}]}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: istio-system}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin, namespace: edge}
spec:
  action: DENY
  rules: [{to: [{operation: {paths: [/admin]}}]}]
