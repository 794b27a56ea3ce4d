# The annotation replaces `gatewayTopology` whole. See `MergeProxyConfig` in istio/pkg/config/mesh/mesh.go.
description: A gatewayTopology annotation without numTrustedProxies resets the mesh value to zero.
mesh: {defaultConfig: {gatewayTopology: {numTrustedProxies: 1}}}
requests:
- {from: unmeshed, via: "door:80", to: orders, headers: {x-forwarded-for: 203.0.113.7}, expect: allow}
- {from: unmeshed, ip: 203.0.113.7, via: "door:80", to: orders, expect: deny}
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
apiVersion: v1
kind: Namespace
metadata: {name: edge}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: door, namespace: edge}
spec:
  selector: {matchLabels: {app: door}}
  template:
    metadata: {labels: {app: door, sidecar.istio.io/inject: "true"}, annotations: {inject.istio.io/templates: gateway, proxy.istio.io/config: "{\"gatewayTopology\": {\"forwardClientCertDetails\": \"SANITIZE_SET\"}}"}}
    spec: {containers: [{name: istio-proxy, image: auto}], serviceAccountName: door}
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
kind: AuthorizationPolicy
metadata: {name: barred, namespace: edge}
spec:
  action: DENY
  rules: [{from: [{source: {remoteIpBlocks: [203.0.113.0/24]}}]}]
