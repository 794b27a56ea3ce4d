description: A port's name is looked up on the pod that is called, in both directions, and a range includes both its ends.
namespace: shop
workloads:
  web: {}
  client: {}
  ranged: {ports: {6999: tcp, 7000: tcp, 7010: tcp, 7011: tcp}}
  udp-only: {}
requests:
- {from: [web, client], to: "orders:80", expect: allow}
- {from: web, to: "orders:9090", expect: {verdict: refused, at: orders, policy: by-name}}
- {from: client, to: ["orders:9090", "ranged:7000"], expect: {verdict: refused, at: client, policy: calls-by-name}}
- {from: web, to: ["ranged:7000", "ranged:7010"], expect: allow}
- {from: web, to: ["ranged:6999", "ranged:7011", udp-only], expect: refused}
---
apiVersion: v1
kind: Pod
metadata: {name: orders, labels: {app: orders}}
spec:
  containers:
  - {name: app, image: app, ports: [{name: api, containerPort: 8080}, {name: api-admin, containerPort: 9090}]}
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec: {selector: {app: orders}, ports: [{name: http, port: 80, targetPort: api}, {name: http-admin, port: 9090}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: by-name}
spec:
  podSelector: {matchLabels: {app: orders}}
  ingress: [{ports: [{port: api}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: calls-by-name}
spec:
  podSelector: {matchLabels: {app: client}}
  egress: [{ports: [{port: api}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ranged}
spec:
  podSelector: {matchLabels: {app: ranged}}
  ingress: [{ports: [{port: 7000, endPort: 7010}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: udp-only}
spec:
  podSelector: {matchLabels: {app: udp-only}}
  ingress: [{ports: [{protocol: UDP}]}]
