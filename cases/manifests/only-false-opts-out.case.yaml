# See `injectRequired` in istio/pkg/kube/inject/inject.go.
description: An inject label or annotation that is not exactly false still gets a sidecar.
requests:
- {from: unmeshed, to: [capital, word, noted], expect: deny}
- {from: unmeshed, to: exact, expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: capital, namespace: shop}
spec:
  selector: {matchLabels: {app: capital}}
  template:
    metadata: {labels: {app: capital, sidecar.istio.io/inject: "False"}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: capital}
---
apiVersion: v1
kind: Service
metadata: {name: capital, namespace: shop}
spec:
  selector: {app: capital}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: word, namespace: shop}
spec:
  selector: {matchLabels: {app: word}}
  template:
    metadata: {labels: {app: word, sidecar.istio.io/inject: disabled}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: word}
---
apiVersion: v1
kind: Service
metadata: {name: word, namespace: shop}
spec:
  selector: {app: word}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: noted, namespace: shop}
spec:
  selector: {matchLabels: {app: noted}}
  template:
    metadata: {labels: {app: noted}, annotations: {sidecar.istio.io/inject: "no"}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: noted}
---
apiVersion: v1
kind: Service
metadata: {name: noted, namespace: shop}
spec:
  selector: {app: noted}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: exact, namespace: shop}
spec:
  selector: {matchLabels: {app: exact}}
  template:
    metadata: {labels: {app: exact, sidecar.istio.io/inject: "false"}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: exact}
---
apiVersion: v1
kind: Service
metadata: {name: exact, namespace: shop}
spec:
  selector: {app: exact}
  ports: [{name: http, port: 8080}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shut, namespace: shop}
spec:
  action: DENY
  rules: [{}]
