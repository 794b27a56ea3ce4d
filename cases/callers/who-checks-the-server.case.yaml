description: Sidecars and gateways check the server's account, even against a neighbour's; a plaintext caller checks nothing.
workloads:
  client: {}
  door: {kind: gateway, ports: {80: http}}
  hijacked: {impostor: default/neighbour, ports: {8080: http, 5432: tcp}}
requests:
- {from: client, to: "hijacked:8080", expect: {verdict: refused, status: 503, at: client}}
- {from: client, to: "hijacked:5432", expect: {verdict: refused, at: client}}
- {from: unmeshed, via: "door:80", to: "hijacked:8080", expect: {verdict: refused, status: 503, at: door}}
- {from: unmeshed, to: ["hijacked:8080", "hijacked:5432"], expect: allow}
# The Host still names the Service, so the sidecar still checks.
- {from: client, to: "hijacked:8080", direct: true, expect: {verdict: refused, status: 503, at: client}}
- {from: client, to: "hijacked:5432", direct: true, expect: allow}
