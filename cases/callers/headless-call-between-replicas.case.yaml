description: A workload that calls itself calls another of its pods, and so has mTLS even on a headless Service.
namespace: shop
requests:
- {from: db, to: db, expect: allow}
- {from: shop/web, to: db, expect: deny}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {serviceAccountName: db, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {clusterIP: None, selector: {app: db}, ports: [{name: tcp, port: 7000}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: peers}
spec: {rules: [{from: [{source: {serviceAccounts: [db]}}]}]}
