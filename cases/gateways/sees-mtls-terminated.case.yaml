description: With HTTP inside mTLS and TLS originated at the gateway, it sees the identity, the outer SNI, the address, the port and the method.
namespace: app
workloads:
  client: {}
  other: {}
  by-identity: {kind: gateway, namespace: edge, ports: {443: {protocol: https, tls: ISTIO_MUTUAL}}}
  by-sni: {kind: gateway, namespace: edge, ports: {443: {protocol: https, tls: ISTIO_MUTUAL}, 444: {protocol: https, tls: ISTIO_MUTUAL}}}
  by-address: {kind: gateway, namespace: edge, ports: {443: {protocol: https, tls: ISTIO_MUTUAL}}}
  by-port: {kind: gateway, namespace: edge, ports: {443: {protocol: https, tls: ISTIO_MUTUAL}, 444: {protocol: https, tls: ISTIO_MUTUAL}}}
  by-method: {kind: gateway, namespace: edge, ports: {443: {protocol: https, tls: ISTIO_MUTUAL}}}
  api.vendor.test: {kind: external, ports: {443: tls}}
requests:
- {from: client, via: "by-identity:443", to: api.vendor.test, method: GET, expect: allow}
- {from: other, via: "by-identity:443", to: api.vendor.test, method: GET, expect: deny}
- {from: client, via: "by-sni:443", to: api.vendor.test, method: GET, expect: allow}
- {from: client, via: "by-sni:444", to: api.vendor.test, method: GET, expect: deny}
- {from: client, via: "by-address:443", to: api.vendor.test, method: GET, expect: allow}
- {from: client, via: "by-address:443", to: api.vendor.test, method: GET, ip: 192.0.2.11, expect: deny}
- {from: client, via: "by-port:443", to: api.vendor.test, method: GET, expect: allow}
- {from: client, via: "by-port:444", to: api.vendor.test, method: GET, expect: deny}
- {from: client, via: "by-method:443", to: api.vendor.test, method: GET, expect: allow}
- {from: client, via: "by-method:443", to: api.vendor.test, method: DELETE, expect: deny}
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
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: to-gateways}
spec:
  host: "*.edge.svc.cluster.local"
  trafficPolicy:
    portLevelSettings:
    - {port: {number: 443}, tls: {mode: ISTIO_MUTUAL, sni: api.vendor.test}}
    - {port: {number: 444}, tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: originate, namespace: edge}
spec:
  host: api.vendor.test
  trafficPolicy: {tls: {mode: SIMPLE}}
