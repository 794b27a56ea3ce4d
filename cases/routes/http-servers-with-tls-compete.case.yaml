description: An HTTP server that has a `tls` block is dropped whole if an older one with such a block lists one of its hosts.
namespace: shop
workloads: {door: {kind: gateway, ports: {80: http}}, web: {}, orders: {}, cart: {}}
requests:
- {from: unmeshed, via: door, host: www.example.test, expect: {verdict: allow, reaches: web}}
- {from: unmeshed, via: door, host: orders.example.test, expect: {verdict: no-route, status: 404}}
- {from: unmeshed, via: door, host: cart.example.test, expect: {verdict: allow, reaches: cart}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: web, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  selector: {app: door}
  servers:
  - {port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"], tls: {httpsRedirect: false}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: orders, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  selector: {app: door}
  servers:
  - {port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"], tls: {httpsRedirect: false}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: cart, creationTimestamp: "2024-01-03T00:00:00Z"}
spec:
  selector: {app: door}
  servers:
  - {port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [www.example.test]
  gateways: [web]
  http: [{route: [{destination: {host: web}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders}
spec:
  hosts: [orders.example.test]
  gateways: [orders]
  http: [{route: [{destination: {host: orders}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart.example.test]
  gateways: [cart]
  http: [{route: [{destination: {host: cart}}]}]
