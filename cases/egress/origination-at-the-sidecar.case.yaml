description: A ServiceEntry that sends port 80 to 443 reaches a TLS host only when a DestinationRule originates TLS on port 80.
namespace: app
workloads:
  client: {}
  originated.vendor.test: {kind: external, ports: {80: http, 443: tls}}
  forgotten.vendor.test: {kind: external, ports: {80: http, 443: tls}}
requests:
- {from: client, to: "originated.vendor.test:80", expect: allow}
- {from: client, to: "forgotten.vendor.test:80", expect: {verdict: refused, at: forgotten.vendor.test}}
- {from: client, to: ["originated.vendor.test:443", "forgotten.vendor.test:443"], expect: allow}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor}
spec:
  hosts: [originated.vendor.test, forgotten.vendor.test]
  ports:
  - {number: 80, name: http, protocol: HTTP, targetPort: 443}
  - {number: 443, name: https, protocol: HTTPS}
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: originate}
spec:
  host: originated.vendor.test
  trafficPolicy:
    portLevelSettings:
    - {port: {number: 80}, tls: {mode: SIMPLE}}
