description: With no mTLS and the application's TLS left whole, a gateway sees the SNI, the address and the port, but no identity or method.
namespace: app
workloads:
  client: {}
  other: {}
  by-identity: {kind: gateway, namespace: edge, ports: {443: {protocol: tls, tls: PASSTHROUGH}}}
  by-sni: {kind: gateway, namespace: edge, ports: {443: {protocol: tls, tls: PASSTHROUGH}}}
  by-address: {kind: gateway, namespace: edge, ports: {443: {protocol: tls, tls: PASSTHROUGH}}}
  by-port: {kind: gateway, namespace: edge, ports: {443: {protocol: tls, tls: PASSTHROUGH}, 444: {protocol: tls, tls: PASSTHROUGH}}}
  by-method: {kind: gateway, namespace: edge, ports: {443: {protocol: tls, tls: PASSTHROUGH}}}
  api.vendor.test: {kind: external, ports: {443: tls}}
requests:
- {from: [client, other], via: "by-identity:443", to: api.vendor.test, method: GET, expect: deny}
- {from: client, via: "by-sni:443", to: api.vendor.test, method: GET, expect: allow}
- {from: client, via: "by-sni:443", to: api.vendor.test, method: GET, sni: api.rival.test, expect: deny}
- {from: client, via: "by-address:443", to: api.vendor.test, method: GET, expect: allow}
- {from: client, via: "by-address:443", to: api.vendor.test, method: GET, ip: 192.0.2.11, expect: deny}
- {from: client, via: "by-port:443", to: api.vendor.test, method: GET, expect: allow}
- {from: client, via: "by-port:444", to: api.vendor.test, method: GET, expect: deny}
- {from: client, via: "by-method:443", to: api.vendor.test, method: [GET, DELETE], expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-identity, namespace: edge}
spec:
  selector: {matchLabels: {app: by-identity}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/app/sa/client]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-sni, namespace: edge}
spec:
  selector: {matchLabels: {app: by-sni}}
  rules:
  - when: [{key: connection.sni, values: [api.vendor.test]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-address, namespace: edge}
spec:
  selector: {matchLabels: {app: by-address}}
  rules:
  - from: [{source: {ipBlocks: [192.0.2.10]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-port, namespace: edge}
spec:
  selector: {matchLabels: {app: by-port}}
  rules:
  - to: [{operation: {ports: ["443"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-method, namespace: edge}
spec:
  selector: {matchLabels: {app: by-method}}
  rules:
  - to: [{operation: {methods: [GET]}}]
