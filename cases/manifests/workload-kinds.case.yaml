description: StatefulSets, DaemonSets, Jobs, CronJobs and lone Pods are workloads too, also inside a List.
workloads: {web: {}}
requests:
- {from: [store, agent, migrate, nightly], to: web, expect: allow}
- {from: shell, to: web, expect: deny}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec: {serviceAccountName: trusted, containers: [{name: store, image: store}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {serviceAccountName: trusted, containers: [{name: agent, image: agent}]}
---
apiVersion: v1
kind: List
items:
- apiVersion: batch/v1
  kind: Job
  metadata: {name: migrate}
  spec:
    template:
      spec: {serviceAccountName: trusted, containers: [{name: migrate, image: migrate}]}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: nightly}
  spec:
    schedule: "0 3 * * *"
    jobTemplate:
      spec:
        template:
          spec: {serviceAccountName: trusted, containers: [{name: nightly, image: nightly}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: shell}
  spec: {containers: [{name: shell, image: shell}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - from: [{source: {serviceAccounts: [trusted]}}]
