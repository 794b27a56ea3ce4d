description: Any policy's rule opens a pod that another closes; without policyTypes a policy also closes ingress, and closes egress only if it has a rule for that.
namespace: shop
workloads: {web: {}, batch: {}, orders: {}, closed: {}, sender.lab: {}, quiet.lab: {}, typed.lab: {}, free.lab: {}}
requests:
- {from: web, to: orders, expect: allow}
- {from: [batch, shop/other, unmeshed], to: [orders, closed], expect: {verdict: refused, policy: shop/default-deny}}
- {from: anyone, to: closed, expect: blocked}
- {from: free.lab, to: [sender.lab, quiet.lab], expect: refused}
- {from: [sender.lab, quiet.lab, web], to: [free.lab, typed.lab], expect: allow}
- {from: typed.lab, to: free.lab, expect: {verdict: refused, at: typed.lab}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default-deny}
spec:
  podSelector: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: orders}
spec:
  podSelector: {matchLabels: {app: orders}}
  ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: sender, namespace: lab}
spec:
  podSelector: {matchLabels: {app: sender}}
  egress: [{}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: quiet, namespace: lab}
spec:
  podSelector: {matchLabels: {app: quiet}}
  egress: []
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: typed, namespace: lab}
spec:
  podSelector: {matchLabels: {app: typed}}
  policyTypes: [Egress]
  ingress: [{from: [{podSelector: {matchLabels: {app: nobody}}}]}]
