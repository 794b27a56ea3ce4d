//! The names by which a case's `ignore` and the flag `--ignore` leave things out.

use std::fmt;
use std::str::FromStr;

use super::Object;
use crate::model::source::quoted;

/// `KIND`, `KIND/NAMESPACE/NAME`, or for an object outside any namespace `KIND/NAME`. A setting
/// that is no object of its own has a kind too, such as `MeshConfig`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ObjectName {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl ObjectName {
    pub fn of(object: &Object) -> Self {
        let (kind, meta) = (&*object.kind, object.meta());
        let is_global = kind == "Namespace"
            || ["Cluster", "Global", "AdminNetworkPolicy", "WebhookConfiguration"]
                .iter()
                .any(|word| kind.contains(word));
        let namespace = (!is_global).then(|| meta.namespace.clone());
        Self { kind: kind.into(), namespace, name: Some(meta.name.clone()) }
    }

    /// `owner` is the namespace and name of what has the setting.
    pub fn of_setting(kind: &str, owner: Option<(&str, &str)>) -> Self {
        let (namespace, name) =
            owner.map(|(namespace, name)| (namespace.into(), name.into())).unzip();
        Self { kind: kind.into(), namespace, name }
    }

    pub fn is_of_setting(&self) -> bool {
        [
            "MeshConfig",
            "LoadBalancer",
            "ConfigDump",
            "PodLabels",
            "ProxyConfig",
            "Proxyless",
            "Redirection",
            "Ambient",
            "ExtensionProvider",
        ]
        .contains(&self.kind.as_str())
    }

    /// Whether this, as an entry of `ignore`, stands for `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let same_namespace = other.namespace.is_none() || self.namespace == other.namespace;
        self.kind == other.kind
            && (self.name.is_none() || self.name == other.name && same_namespace)
    }

    /// `KIND NAMESPACE/NAME`.
    pub fn in_words(&self) -> String {
        self.to_string().replacen('/', " ", 1)
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.namespace.iter().chain(&self.name).try_for_each(|part| write!(f, "/{part}"))
    }
}

impl FromStr for ObjectName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<_> = text.split('/').map(String::from).collect();
        let is_kind = |kind: &str| {
            kind.starts_with(|c: char| c.is_ascii_uppercase())
                && kind.chars().all(|c| c.is_ascii_alphanumeric())
        };
        match &parts[..] {
            [kind, rest @ ..]
                if is_kind(kind) && rest.len() <= 2 && !rest.iter().any(String::is_empty) =>
            {
                let namespace = rest.first().filter(|_| rest.len() == 2).cloned();
                Ok(Self { kind: kind.clone(), namespace, name: rest.last().cloned() })
            }
            _ => Err(format!(
                "{} is not `KIND` or `KIND/NAMESPACE/NAME`, such as `EnvoyFilter/shop/add-header`",
                quoted(text)
            )),
        }
    }
}
