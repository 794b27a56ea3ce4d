description: Behind a tunnel, a sidecar with no interception sniffs every port, whatever its Service declares.
namespace: shop
workloads: {web: {kind: ambient}}
requests:
- {from: web, to: bare, protocol: http1, expect: allow}
- {from: web, to: usual, protocol: http1, expect: deny}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bare}
spec:
  selector: {matchLabels: {app: bare}}
  template:
    metadata: {labels: {app: bare}, annotations: {sidecar.istio.io/interceptionMode: NONE}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: usual}
spec:
  selector: {matchLabels: {app: usual}}
  template:
    metadata: {labels: {app: usual}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: bare}
spec: {selector: {app: bare}, ports: [{name: tcp, port: 9000}]}
---
apiVersion: v1
kind: Service
metadata: {name: usual}
spec: {selector: {app: usual}, ports: [{name: tcp, port: 9000}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-writes}
spec: {action: DENY, rules: [{to: [{operation: {methods: [POST]}}]}]}
