description: A corsPolicy answers no preflight on a rule that redirects or responds directly.
namespace: shop
workloads: {door: {kind: gateway, ports: {80: http}}, orders: {}}
requests:
- from: unmeshed
  via: door
  method: OPTIONS
  headers: {origin: "https://app.example.test", access-control-request-method: GET}
  path: /old
  expect: {verdict: answered, status: 301}
- from: unmeshed
  via: door
  method: OPTIONS
  headers: {origin: "https://app.example.test", access-control-request-method: GET}
  path: /closed
  expect: {verdict: answered, status: 403}
- from: unmeshed
  via: door
  method: OPTIONS
  headers: {origin: "https://app.example.test", access-control-request-method: GET}
  expect: {verdict: answered, status: 200}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop}
spec:
  hosts: ["*"]
  gateways: [door]
  http:
  - match: [{uri: {exact: /old}}]
    corsPolicy: &cors {allowOrigins: [{exact: "https://app.example.test"}]}
    redirect: {uri: /}
  - match: [{uri: {exact: /closed}}]
    corsPolicy: *cors
    directResponse: {status: 403}
  - corsPolicy: *cors
    route: [{destination: {host: orders}}]
