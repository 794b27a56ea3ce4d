description: A port in no Service takes the workload's mode, unless portLevelMtls names it.
workloads: {web: {}}
requests:
- from: [shop/web, unmeshed]
  to: ["web:9100", "web:9200", "web:9300"]
  direct: true
  protocol: [http1, tcp]
  expect: allow
  except: [{to: "web:9300", expect: {verdict: refused, at: web}}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  mtls: {mode: STRICT}
  portLevelMtls: {9100: {mode: PERMISSIVE}, 9200: {mode: DISABLE}}
