description: The default Host is the Service's name, and a request goes to the very workload that `to` names among those behind it.
namespace: shop
requests:
- {from: shop/web, to: reviews-v1, expect: {verdict: allow, policy: shop/by-name}}
- {from: shop/web, to: reviews-v2, expect: {verdict: deny, at: reviews-v2}}
- {from: shop/web, to: reviews-v1, host: reviews-v1.shop.svc.cluster.local, expect: deny}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews-v1}
spec: {template: {metadata: {labels: {app: reviews, version: v1}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews-v2}
spec: {template: {metadata: {labels: {app: reviews, version: v2}}}}
---
apiVersion: v1
kind: Service
metadata: {name: reviews}
spec: {selector: {app: reviews}, ports: [{name: http, port: 9080}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-name}
spec:
  rules: [{to: [{operation: {hosts: [reviews.shop.svc.cluster.local]}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-v2}
spec:
  selector: {matchLabels: {version: v2}}
  action: DENY
  rules: [{}]
