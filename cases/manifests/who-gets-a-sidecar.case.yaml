description: A pod has an identity when its namespace or its own label asks for injection, unless it opts out or uses the host's network.
workloads: {web: {}}
requests:
- {from: [injected, by-revision, opted-in], to: web, expect: allow}
- {from: [opted-out, on-host, unlabelled], to: web, expect: deny}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: v1
kind: Namespace
metadata: {name: bank, labels: {istio.io/rev: stable}}
---
apiVersion: v1
kind: Namespace
metadata: {name: lab}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: injected, namespace: shop}
spec:
  selector: {matchLabels: {app: injected}}
  template:
    metadata: {labels: {app: injected}}
    spec: {containers: [{name: injected, image: injected}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: opted-out, namespace: shop}
spec:
  selector: {matchLabels: {app: opted-out}}
  template:
    metadata: {labels: {app: opted-out, sidecar.istio.io/inject: "false"}}
    spec: {containers: [{name: opted-out, image: opted-out}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: on-host, namespace: shop}
spec:
  selector: {matchLabels: {app: on-host}}
  template:
    metadata: {labels: {app: on-host}}
    spec: {hostNetwork: true, containers: [{name: on-host, image: on-host}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: by-revision, namespace: bank}
spec:
  selector: {matchLabels: {app: by-revision}}
  template:
    metadata: {labels: {app: by-revision}}
    spec: {containers: [{name: by-revision, image: by-revision}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unlabelled, namespace: lab}
spec:
  selector: {matchLabels: {app: unlabelled}}
  template:
    metadata: {labels: {app: unlabelled}}
    spec: {containers: [{name: unlabelled, image: unlabelled}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: opted-in, namespace: lab}
spec:
  selector: {matchLabels: {app: opted-in}}
  template:
    metadata: {labels: {app: opted-in, sidecar.istio.io/inject: "true"}}
    spec: {containers: [{name: opted-in, image: opted-in}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - from: [{source: {principals: ["*"]}}]
