description: An account calls as its pods do, so one whose pods have no sidecar, or cannot see the server, has no identity for a DENY to match.
namespace: shop
workloads: {orders: {}}
requests:
- {from: [lab/tester, lab/no-pods], to: orders, expect: deny}
- {from: [lab/batch, cluster.local/ns/lab/sa/batch, lab/notebook], to: orders, expect: allow}
- {from: lab/jobs, to: orders, expect: deny, except: [{from: old-job, expect: allow}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tester, namespace: lab}
spec:
  selector: {matchLabels: {app: tester}}
  template:
    metadata: {labels: {app: tester}}
    spec:
      serviceAccountName: tester
      containers: [{name: app, image: app}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: batch, namespace: lab}
spec:
  selector: {matchLabels: {app: batch}}
  template:
    metadata: {labels: {app: batch, sidecar.istio.io/inject: "false"}}
    spec:
      serviceAccountName: batch
      containers: [{name: app, image: app}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notebook, namespace: lab}
spec:
  selector: {matchLabels: {app: notebook}}
  template:
    metadata: {labels: {app: notebook}}
    spec:
      serviceAccountName: notebook
      containers: [{name: app, image: app}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: new-job, namespace: lab}
spec:
  selector: {matchLabels: {app: new-job}}
  template:
    metadata: {labels: {app: new-job}}
    spec:
      serviceAccountName: jobs
      containers: [{name: app, image: app}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: old-job, namespace: lab}
spec:
  selector: {matchLabels: {app: old-job}}
  template:
    metadata: {labels: {app: old-job, sidecar.istio.io/inject: "false"}}
    spec:
      serviceAccountName: jobs
      containers: [{name: app, image: app}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: notebook, namespace: lab}
spec:
  workloadSelector: {labels: {app: notebook}}
  egress: [{hosts: ["./*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-lab}
spec:
  action: DENY
  rules: [{from: [{source: {namespaces: [lab]}}]}]
