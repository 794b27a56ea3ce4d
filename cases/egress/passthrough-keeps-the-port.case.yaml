description: The PASSTHROUGH balancer keeps the port that was dialled, whatever the ServiceEntry's `targetPort`.
namespace: shop
workloads:
  a.example.test: {kind: external, ports: {80: http, 8080: http}}
  b.example.test: {kind: external, ports: {80: http, 8080: http}}
requests:
- {from: shop/web, to: "a.example.test:80", expect: {verdict: allow, reaches: "a.example.test:80"}}
- {from: shop/web, to: "b.example.test:80", expect: {verdict: allow, reaches: "b.example.test:8080"}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendors}
spec: {hosts: [a.example.test, b.example.test], ports: [{number: 80, name: http, protocol: HTTP, targetPort: 8080}], resolution: DNS}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: a}
spec:
  host: a.example.test
  trafficPolicy: {loadBalancer: {simple: PASSTHROUGH}}
