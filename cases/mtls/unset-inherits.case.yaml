description: UNSET, or no mode at all, takes the mode of the level above and does not mean PERMISSIVE.
workloads:
  by-namespace: {namespace: shop}
  by-workload: {namespace: shop}
  no-mode: {namespace: shop}
  by-port: {namespace: shop}
  under-permissive: {namespace: lab}
requests:
- {from: default/cli, to: everywhere, expect: allow}
- {from: unmeshed, to: everywhere, expect: refused, except: [{to: under-permissive, expect: allow}]}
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
  mtls: {mode: UNSET}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: by-workload, namespace: shop}
spec:
  selector: {matchLabels: {app: by-workload}}
  mtls: {mode: UNSET}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: no-mode, namespace: shop}
spec:
  selector: {matchLabels: {app: no-mode}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: by-port, namespace: shop}
spec:
  selector: {matchLabels: {app: by-port}}
  portLevelMtls: {8080: {mode: UNSET}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: lab}
spec:
  mtls: {mode: PERMISSIVE}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: under-permissive, namespace: lab}
spec:
  selector: {matchLabels: {app: under-permissive}}
  mtls: {mode: UNSET}
