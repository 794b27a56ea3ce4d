description: Originating TLS for an application that already speaks it wraps TLS in TLS, which the host refuses.
namespace: app
workloads:
  client: {}
  originated.vendor.test: {kind: external, ports: {443: tls}}
  plain.vendor.test: {kind: external, ports: {443: tls}}
requests:
- {from: client, to: plain.vendor.test, method: GET, expect: allow}
- {from: client, to: originated.vendor.test, method: GET, expect: {verdict: refused, at: originated.vendor.test}}
- {from: unmeshed, to: originated.vendor.test, method: GET, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor}
spec:
  hosts: [originated.vendor.test, plain.vendor.test]
  ports: [{number: 443, name: tls, protocol: TLS}]
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: originate}
spec:
  host: originated.vendor.test
  trafficPolicy: {tls: {mode: SIMPLE}}
