description: A caller's sidecar that sends mTLS to a port with no sidecar in front of it fails the handshake, whatever its own certificate.
requests:
- {from: shop/web, to: orders, cert: [valid, untrusted], expect: refused}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata:
      labels: {app: orders}
      annotations: {traffic.sidecar.istio.io/excludeInboundPorts: "8080"}
    spec: {containers: [{name: app, image: example.test/app}]}
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec: {selector: {app: orders}, ports: [{name: http, port: 8080}]}
