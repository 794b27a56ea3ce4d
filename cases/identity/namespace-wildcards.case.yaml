description: A namespace takes any number of stars, anywhere.
workloads:
  prefix: {ports: {8080: http, 5432: tcp}}
  suffix: {ports: {8080: http, 5432: tcp}}
  two-stars: {ports: {8080: http, 5432: tcp}}
  present: {ports: {8080: http, 5432: tcp}}
requests:
- from: [team-red/web, team-red-prod/web, teams/web, my-team-x/web, eu-prod/web, eu-prod-2/web, unmeshed]
  to: everywhere
  expect: deny
  except:
  - {to: prefix, from: [team-red/web, team-red-prod/web], expect: allow}
  - {to: suffix, from: [team-red-prod/web, eu-prod/web], expect: allow}
  - {to: two-stars, from: [team-red-prod/web, eu-prod/web, eu-prod-2/web], expect: allow}
  - {to: present, expect: allow}
  - {from: unmeshed, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: prefix}
spec:
  selector: {matchLabels: {app: prefix}}
  rules:
  - from: [{source: {namespaces: ["team-*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: suffix}
spec:
  selector: {matchLabels: {app: suffix}}
  rules:
  - from: [{source: {namespaces: ["*-prod"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: two-stars}
spec:
  selector: {matchLabels: {app: two-stars}}
  rules:
  - from: [{source: {namespaces: ["*prod*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: present}
spec:
  selector: {matchLabels: {app: present}}
  rules:
  - from: [{source: {namespaces: ["*"]}}]
