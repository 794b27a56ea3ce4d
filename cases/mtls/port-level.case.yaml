description: A port's own mode overrides the workload's, in either direction.
workloads:
  web: {ports: {8080: http, 8081: http, 8082: http, 5432: tcp, 5433: tcp}}
  db: {ports: {5432: tcp, 5433: tcp}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  expect: allow
  except:
  - {from: unmeshed, expect: deny}
  - {from: unmeshed, to: ["web:8080", "web:5432", "db:5432"], expect: refused}
  - {to: "web:8082", expect: deny}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  mtls: {mode: STRICT}
  portLevelMtls:
    8081: {mode: PERMISSIVE}
    8082: {mode: DISABLE}
    5433: {mode: PERMISSIVE}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  portLevelMtls: {5432: {mode: STRICT}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-identity}
spec:
  rules:
  - from: [{source: {principals: ["*"]}}]
