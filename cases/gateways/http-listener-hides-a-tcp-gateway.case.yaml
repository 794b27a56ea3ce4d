description: "An HTTP egress listener has no route to a gateway's TCP port."
namespace: shop
workloads:
  edge: {kind: gateway, ports: {9000: tcp, 9001: tcp}}
  orders: {}
requests:
- {from: shop/web, via: "edge:9000", to: orders, expect: {verdict: refused, status: 502}}
- {from: shop/web, via: "edge:9001", to: orders, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: shop}
spec:
  egress:
  - {port: {number: 9000, name: http-9000, protocol: HTTP}, hosts: ["*/*"]}
  - {port: {number: 9001, name: tcp-9001, protocol: TCP}, hosts: ["*/*"]}
  outboundTrafficPolicy: {mode: REGISTRY_ONLY}
