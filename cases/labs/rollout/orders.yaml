apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
  - to:
    - operation: {ports: ["8080"], methods: [GET], paths: [/healthz]}
    - operation: {ports: ["9090"], methods: [GET], paths: [/metrics]}
