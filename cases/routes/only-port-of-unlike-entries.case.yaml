description: A destination with no port takes the only one of its host, and a ServiceEntry that is not merged adds none.
namespace: shop
workloads: {db.example.test: {kind: external, ports: {7000: tcp, 7001: tcp}}}
requests:
- {from: shop/web, to: "db.example.test:7001", expect: {verdict: allow, reaches: "db.example.test:7000"}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: a, creationTimestamp: "2024-01-01T00:00:00Z"}
spec: {hosts: [db.example.test], ports: [{number: 7000, name: tcp, protocol: TCP}], resolution: DNS}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: b, creationTimestamp: "2024-01-02T00:00:00Z"}
spec: {hosts: [db.example.test], ports: [{number: 7001, name: tcp, protocol: TCP}], resolution: NONE}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: db}
spec: {hosts: [db.example.test], tcp: [{route: [{destination: {host: db.example.test}}]}]}
