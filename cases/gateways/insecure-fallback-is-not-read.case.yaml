# Istio 1.30 does not read `validation.mode`. See `buildTLS` in istio/pilot/pkg/config/kube/gateway/conversion.go. The
# Secret door-cert and the ConfigMap clients are taken to exist.
description: AllowInsecureFallback still demands a client certificate, until Istio 1.31.
namespace: shop
requests:
- {from: unmeshed, via: "door:443", to: orders, expect: refused, except: [{istio: ">=1.31.0", expect: allow}]}
- {from: shop/web, via: "door:443", to: orders, cert: [expired, untrusted], expect: refused, except: [{istio: ">=1.31.0", expect: allow}]}
- {from: shop/web, via: "door:443", to: orders, expect: allow}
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
metadata: {name: door, namespace: shop}
spec:
  gatewayClassName: istio
  tls: {frontend: {default: {validation: {mode: AllowInsecureFallback, caCertificateRefs: [{group: "", kind: ConfigMap, name: clients}]}}}}
  listeners:
  - name: https
    port: 443
    protocol: HTTPS
    tls: {certificateRefs: [{name: door-cert}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: all, namespace: shop}
spec:
  parentRefs: [{name: door}]
  rules: [{backendRefs: [{name: orders, port: 8080}]}]
