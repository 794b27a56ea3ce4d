# See `extractInfrastructureMetadata` in istio/pilot/pkg/config/kube/gatewaycommon/deploymentcontroller.go.
description: Empty infrastructure labels keep the Gateway labels off its pods.
namespace: shop
requests:
- {from: unmeshed, via: "door:80", to: orders, expect: allow}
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
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door, namespace: shop, labels: {tier: edge}}
spec:
  gatewayClassName: istio
  infrastructure: {labels: {}}
  listeners: [{name: http, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: all, namespace: shop}
spec:
  parentRefs: [{name: door}]
  rules: [{backendRefs: [{name: orders, port: 8080}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shut, namespace: shop}
spec:
  selector: {matchLabels: {tier: edge}}
  action: DENY
  rules: [{}]
