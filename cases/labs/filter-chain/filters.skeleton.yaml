# Replace each TODO. Envoy runs these filters from top to bottom.
# `permissions` says what is asked for, and `principals` who asks. Two kinds of permission:
#   url_path: {path: {exact: /a}}                            (or prefix, or suffix)
#   header: {name: ":authority", string_match: {exact: a}}   (the method is the header ":method")
- name: envoy.filters.http.rbac
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
    rules:
      action: TODO
      policies:
        ns[shop]-policy[deny-admin]-rule[0]:
          permissions: [{TODO}]
          principals: [{any: true}]
- name: envoy.filters.http.rbac
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
    rules:
      action: TODO
      policies:
        ns[shop]-policy[allow-get]-rule[0]:
          permissions: [{TODO}]
          principals: [{any: true}]
