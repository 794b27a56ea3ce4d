apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: pods}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/waypoint]}}]
