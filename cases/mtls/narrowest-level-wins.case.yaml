description: The mTLS mode comes from the workload's policy, else its namespace's, else the mesh's.
workloads:
  by-mesh: {namespace: bank, ports: {8080: http, 5432: tcp}}
  by-namespace: {namespace: shop, ports: {8080: http, 5432: tcp}}
  by-workload: {namespace: shop, ports: {8080: http, 5432: tcp}}
  relaxed: {namespace: bank, ports: {8080: http, 5432: tcp}}
requests:
- from: [default/cli, unmeshed]
  to: everywhere
  expect: allow
  except: [{from: unmeshed, to: [by-mesh, by-workload], expect: refused}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: istio-system}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: shop}
spec:
  mtls: {mode: PERMISSIVE}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: by-workload, namespace: shop}
spec:
  selector: {matchLabels: {app: by-workload}}
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: relaxed, namespace: bank}
spec:
  selector: {matchLabels: {app: relaxed}}
  mtls: {mode: PERMISSIVE}
