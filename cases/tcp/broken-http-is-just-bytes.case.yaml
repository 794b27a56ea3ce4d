description: A TCP port passes on a request that any HTTP chain would reject, which is an allow whatever the application makes of it.
workloads:
  web: {ports: {8080: http, 9000: tcp}}
requests:
- {from: unmeshed, to: "web:9000", protocol: [http1, http2], path: "/a b", expect: allow}
- {from: unmeshed, to: "web:8080", protocol: [http1, http2], path: "/a b", expect: bad-request}
