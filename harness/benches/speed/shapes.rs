//! `run`, `diff` and `reach` on meshes that each grow in one way.

use std::path::Path;

use serde_json::{Value, json};

use crate::inputs::write;
use crate::{named, tenfold};

const CASE: &str = "namespace: shop\ninclude: old.yaml\nrequests: [{from: w1, to: everywhere, path: /q, expect: deny}]\n";

#[derive(Clone, Copy)]
struct Shape {
    workloads: usize,
    policies: usize,
    /// In each policy.
    rules: usize,
    /// In each rule.
    paths: usize,
    is_namespace_wide: bool,
    /// Whether every second path is a suffix, and not a prefix.
    has_suffixes: bool,
    /// Whether a gateway has a host, a route and a rule for each workload.
    has_ingress: bool,
}

const SMALLEST: Shape = Shape {
    workloads: 2,
    policies: 2,
    rules: 2,
    paths: 2,
    is_namespace_wide: false,
    has_suffixes: false,
    has_ingress: false,
};

fn namespace_wide(size: usize) -> Shape {
    Shape { workloads: size, policies: size, is_namespace_wide: true, ..SMALLEST }
}

pub fn shapes(folder: &Path) {
    const COMMANDS: [&str; 3] = ["run a.case.yaml", "diff old.yaml new.yaml", "reach old.yaml"];
    let measure = |size: usize, words: &str, commands: &[&str], shape: fn(usize) -> Shape| {
        shape(size).write(&folder.join("large"));
        shape(size / 10).write(&folder.join("small"));
        for arguments in commands {
            tenfold(folder, &named(arguments, words), arguments);
        }
    };
    measure(1000, "1,000 workloads with a policy each", &COMMANDS, |size| Shape {
        workloads: size,
        policies: size,
        ..SMALLEST
    });
    // With 300 of each, `reach` has 180,000 edges to confirm, which takes minutes.
    measure(300, "300 workloads under 300 namespace-wide policies", &COMMANDS[..2], namespace_wide);
    measure(100, "100 workloads under 100 namespace-wide policies", &COMMANDS[2..], namespace_wide);
    measure(2000, "2,000 policies on two workloads", &COMMANDS, |policies| Shape {
        policies,
        ..SMALLEST
    });
    measure(500, "500 rules in a policy", &COMMANDS, |rules| Shape { rules, ..SMALLEST });
    measure(5000, "5,000 paths in a rule", &COMMANDS, |paths| Shape {
        rules: 1,
        paths,
        ..SMALLEST
    });
    measure(1000, "500 prefixes and 500 suffixes in a rule", &COMMANDS, |paths| Shape {
        rules: 1,
        paths,
        has_suffixes: true,
        ..SMALLEST
    });
    measure(300, "300 hosts at one gateway", &COMMANDS[1..], |size| Shape {
        workloads: size,
        policies: size,
        has_ingress: true,
        ..SMALLEST
    });
}

impl Shape {
    fn write(self, folder: &Path) {
        write(&folder.join("old.yaml"), &self.manifests(None));
        write(&folder.join("new.yaml"), &self.manifests(Some("/changed/*")));
        write(&folder.join("a.case.yaml"), CASE);
    }

    /// `first_path` takes the place of the very first one.
    fn manifests(self, first_path: Option<&str>) -> String {
        let mut text = String::new();
        let mut add = |version: &str, kind: &str, name: &str, spec: Value| {
            let metadata = json!({"name": name, "namespace": "shop"});
            let object =
                json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec});
            text += &format!("---\n{object}\n");
        };
        for name in (0..self.workloads).map(|index| format!("w{index}")) {
            let (labels, containers) = (json!({"app": name}), json!([{"name": "a", "image": "a"}]));
            let pod = json!({"serviceAccountName": name, "containers": containers});
            let template = json!({"metadata": {"labels": labels}, "spec": pod});
            let deployment = json!({"selector": {"matchLabels": labels}, "template": template});
            add("apps/v1", "Deployment", &name, deployment);
            let ports = json!([{"name": "http", "port": 8080}]);
            add("v1", "Service", &name, json!({"selector": labels, "ports": ports}));
        }
        for policy in 0..self.policies {
            let rules = (0..self.rules).map(|rule| self.rule(policy, rule));
            let mut spec = json!({"rules": Value::from_iter(rules)});
            if let Some(path) = first_path.filter(|_| policy == 0) {
                spec["rules"][0]["to"][0]["operation"]["paths"][0] = path.into();
            }
            if !self.is_namespace_wide {
                let app = format!("w{}", policy % self.workloads);
                spec["selector"] = json!({"matchLabels": {"app": app}});
            }
            add("security.istio.io/v1", "AuthorizationPolicy", &format!("p{policy}"), spec);
        }
        if self.has_ingress {
            const NETWORKING: &str = "networking.istio.io/v1";
            let labels = json!({"istio": "ingressgateway"});
            let pod = json!({"containers": [{"name": "istio-proxy", "image": "auto"}]});
            let annotations = json!({"inject.istio.io/templates": "gateway"});
            let template =
                json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": pod});
            add(
                "apps/v1",
                "Deployment",
                "edge",
                json!({"selector": {"matchLabels": labels}, "template": template}),
            );
            add(
                "v1",
                "Service",
                "edge",
                json!({"selector": labels, "ports": [{"name": "http", "port": 80}]}),
            );
            let server =
                json!({"port": {"number": 80, "name": "http", "protocol": "HTTP"}, "hosts": ["*"]});
            add(NETWORKING, "Gateway", "edge", json!({"selector": labels, "servers": [server]}));
            let mut rules = Vec::new();
            for index in 0..self.workloads {
                let (name, hosts) = (format!("w{index}"), [format!("w{index}.example.com")]);
                let http = json!([{"route": [{"destination": {"host": name}}]}]);
                add(
                    NETWORKING,
                    "VirtualService",
                    &name,
                    json!({"hosts": hosts, "gateways": ["edge"], "http": http}),
                );
                let path = first_path.filter(|_| index == 0).unwrap_or("/p*");
                rules.push(json!({"to": [{"operation": {"hosts": hosts, "paths": [path]}}]}));
            }
            let spec = json!({"selector": {"matchLabels": labels}, "rules": rules});
            add("security.istio.io/v1", "AuthorizationPolicy", "edge", spec);
        }
        text
    }

    fn rule(self, policy: usize, rule: usize) -> Value {
        let paths = (0..self.paths).map(|path| match self.has_suffixes && path % 2 == 0 {
            true => format!("*.e{policy}x{rule}x{path}"),
            false => format!("/p{policy}/r{rule}/v{path}/*"),
        });
        let caller = (policy + rule + 1) % self.workloads.max(self.rules);
        json!({
            "from": [{"source": {"principals": [format!("cluster.local/ns/shop/sa/w{caller}")]}}],
            "to": [{"operation": {"methods": ["GET"], "paths": Value::from_iter(paths)}}],
        })
    }
}
