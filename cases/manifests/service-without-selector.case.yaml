# See `GetProxyServiceTargets` in istio/pilot/pkg/serviceregistry/kube/controller/controller.go.
description: A Service with a hand-written EndpointSlice still sets the inbound protocol.
requests:
- {from: unmeshed, to: "orders:8080", direct: true, method: GET, expect: deny}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: v1
kind: Pod
metadata: {name: orders, namespace: shop, labels: {app: orders}}
spec: {containers: [{name: main, image: example.test/app}]}
status: {podIP: 198.51.100.10}
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop}
spec:
  ports: [{name: tcp, port: 8080}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: orders-1, namespace: shop, labels: {kubernetes.io/service-name: orders}}
addressType: IPv4
ports: [{name: tcp, port: 8080}]
endpoints: [{addresses: [198.51.100.10], targetRef: {kind: Pod, name: orders, namespace: shop}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads, namespace: shop}
spec:
  rules: [{to: [{operation: {methods: [GET]}}]}]
