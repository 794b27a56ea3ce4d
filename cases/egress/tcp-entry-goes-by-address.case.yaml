description: A TCP ServiceEntry goes by address and not by host, and one with no addresses and no resolution opens its port to every host.
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
workloads:
  near.example.test: {kind: external, ip: 203.0.113.9, ports: {5432: tcp, 5433: tcp, 5434: tcp}}
  far.example.test: {kind: external, ip: 198.51.100.9, ports: {5432: tcp, 5433: tcp, 5434: tcp}}
requests:
- {from: shop/web, to: ["near.example.test:5432", "far.example.test:5432", "near.example.test:5433"], expect: allow}
- {from: shop/web, to: ["far.example.test:5433", "near.example.test:5434"], expect: refused}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: any-address}
spec:
  hosts: [db.example.test]
  ports: [{number: 5432, name: tcp, protocol: TCP}]
  resolution: NONE
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: one-block}
spec:
  hosts: [db.example.test]
  ports: [{number: 5433, name: tcp, protocol: TCP}]
  resolution: NONE
  addresses: [203.0.113.0/24]
