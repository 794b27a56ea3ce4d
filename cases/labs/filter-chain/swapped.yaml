- name: envoy.filters.http.rbac
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
    rules:
      action: ALLOW
      policies:
        ns[shop]-policy[allow-get]-rule[0]:
          permissions: [{header: {name: ":method", string_match: {exact: GET}}}]
          principals: [{any: true}]
- name: envoy.filters.http.rbac
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
    rules:
      action: DENY
      policies:
        ns[shop]-policy[deny-admin]-rule[0]:
          permissions: [{url_path: {path: {prefix: /admin}}}]
          principals: [{any: true}]
