description: A port's appProtocol, else its name up to the first hyphen, makes it HTTP or TCP; anything else is sniffed.
requests:
# Rule 0 exists only on an HTTP chain, so rule 1 is named only on a TCP one.
- {from: unmeshed, to: ["web:8001", "web:8002", "web:8003", "web:8004"], protocol: http1, expect: {verdict: allow, rule: 0}}
- {from: unmeshed, to: ["web:8001", "web:8002", "web:8003", "web:8004"], protocol: tcp, expect: bad-request}
- {from: unmeshed, to: ["web:8011", "web:8012", "web:8013", "web:8014"], protocol: [http1, tcp], expect: {verdict: allow, rule: 1}}
- {from: unmeshed, to: ["web:8021", "web:8022", "web:8023"], protocol: http1, expect: {verdict: allow, rule: 0}}
- {from: unmeshed, to: ["web:8021", "web:8022", "web:8023"], protocol: tcp, expect: {verdict: allow, rule: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
  - {port: 8001, name: grpc-web-ui}
  - {port: 8002, name: a, appProtocol: HTTP}
  - {port: 8003, name: b, appProtocol: kubernetes.io/h2c}
  - {port: 8004, name: c, appProtocol: kubernetes.io/ws}
  - {port: 8011, name: redis-cache}
  - {port: 8012, name: mongo}
  - {port: 8013, name: https-api}
  - {port: 8014, name: d, appProtocol: kubernetes.io/wss}
  - {port: 8021, name: httpapi}
  - {port: 8022, name: api-tcp}
  - {port: 8023, name: tcp-api, appProtocol: example.test/custom}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: chain}
spec:
  rules:
  - to: [{operation: {methods: ["*"]}}]
  - {}
