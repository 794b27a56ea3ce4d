description: Of two servers that pass one name through, those with the protocol of the first server on the port come first.
namespace: shop
workloads: {door: {kind: gateway, ports: {443: tls}}, vault: {ports: {8443: tls}}, files: {ports: {8443: tls}}}
requests:
- {from: unmeshed, via: door, protocol: tls, sni: vault.example.test, expect: {verdict: allow, reaches: files}}
- {from: unmeshed, via: door, protocol: tls, sni: other.example.test, expect: refused}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: first, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  selector: {app: door}
  servers:
  - {port: {number: 443, name: a, protocol: HTTPS}, hosts: [www.other.test], tls: {mode: PASSTHROUGH}}
  - {port: {number: 443, name: b, protocol: TLS}, hosts: [vault.example.test], tls: {mode: PASSTHROUGH}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: second, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  selector: {app: door}
  servers:
  - {port: {number: 443, name: a, protocol: HTTPS}, hosts: ["*.example.test"], tls: {mode: PASSTHROUGH}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: vault, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  hosts: [vault.example.test]
  gateways: [first]
  tls: [{match: [{sniHosts: [vault.example.test]}], route: [{destination: {host: vault}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: files, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  hosts: [vault.example.test]
  gateways: [second]
  tls: [{match: [{sniHosts: [vault.example.test]}], route: [{destination: {host: files}}]}]
