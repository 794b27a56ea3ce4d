description: A sidecar's handshake that a TCP gateway carries to a gRPC port is a protocol error there, while an HTTP/1.1 port answers it in plaintext.
namespace: shop
workloads: {web: {}, door: {kind: gateway, ports: {9000: tcp, 9001: tcp}}, orders: {ports: {8080: http, 8081: grpc}}}
requests:
- {from: web, via: "door:9000", protocol: tcp, expect: {verdict: refused, at: orders}}
- {from: web, via: "door:9001", protocol: tcp, expect: {verdict: bad-request, at: orders}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: door}
spec:
  host: door
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders}
spec:
  hosts: ["*"]
  gateways: [door]
  tcp:
  - {match: [{port: 9000}], route: [{destination: {host: orders, port: {number: 8080}}}]}
  - route: [{destination: {host: orders, port: {number: 8081}}}]
