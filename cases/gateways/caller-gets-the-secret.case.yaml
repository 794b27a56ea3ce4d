description: A gateway gets the Secret of a DestinationRule with no selector, where a sidecar leaves TLS to its application.
namespace: shop
workloads:
  edge: {kind: gateway}
  web: {}
  inner: {kind: gateway, ports: {443: https}}
requests:
- {from: edge, to: inner, protocol: http1, expect: allow}
- {from: web, to: inner, protocol: http1, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: inner}
spec: {host: inner, trafficPolicy: {tls: {mode: MUTUAL, credentialName: certificate}}}
