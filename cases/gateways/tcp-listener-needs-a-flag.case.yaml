# The flag is PILOT_ENABLE_ALPHA_GATEWAY_API. See `listenerProtocolToIstio` in
# istio/pilot/pkg/config/kube/gateway/conversion.go.
description: Before Istio 1.31, with default flags, a Gateway-API TCP listener is not served.
namespace: shop
requests:
- {from: unmeshed, via: "door:5432", to: db, expect: refused, except: {istio: ">=1.31.0", expect: allow}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: db}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec:
  selector: {app: db}
  ports: [{name: tcp, port: 5432}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door, namespace: shop}
spec:
  gatewayClassName: istio
  listeners: [{name: db, port: 5432, protocol: TCP}]
