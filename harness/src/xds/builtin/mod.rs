//! What istiod would generate with its default flags, and nothing else. Pure.
//!
//! Everything is proto-JSON as istiod prints it: camel-case names, defaults left out.

mod authorization;
mod ext_authz;
mod jwt;
mod listener;
mod matcher;
mod rbac_policy;
mod rule;
mod trust_domain;

use serde_json::{Value, json};

pub(crate) use authorization::authorization;
pub(crate) use jwt::jwt_authn;
pub(crate) use listener::*;
pub(crate) use rbac_policy::entry_rule;

use crate::input::objects::Action;

/// Which kind of filter chain a filter stands in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ListenerProtocol {
    Http,
    Tcp,
}

impl ListenerProtocol {
    /// The name of the filter `kind`, which is also the namespace of its metadata.
    fn filter_name(self, kind: &str) -> String {
        format!("envoy.filters.{}.{kind}", self.family())
    }

    fn family(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Tcp => "network",
        }
    }

    /// The filter `kind`, configured by the protobuf `message` that `config` spells.
    fn filter(self, kind: &str, message: &str, mut config: Value) -> Value {
        let family = self.family();
        config["@type"] =
            format!("type.googleapis.com/envoy.extensions.filters.{family}.{kind}.v3.{message}")
                .into();
        if self == Self::Tcp {
            config["statPrefix"] = "tcp.".into();
        }
        let mut filter = json!({"name": self.filter_name(kind)});
        filter["typedConfig"] = config;
        filter
    }
}

/// One HTTP or network filter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Filter {
    /// The action whose policies it carries; absent for the JWT filter.
    pub action: Option<Action>,
    pub json: Value,
}

/// A message with one field. Unlike `json!`, it moves the value instead of copying it.
fn field(name: &str, value: impl Into<Value>) -> Value {
    Value::Object([(name.to_owned(), value.into())].into_iter().collect())
}

/// Leaves out the fields that proto-JSON does: unset messages, and scalars and lists at their
/// defaults. Not for members of a `oneof` or for wrapper types, which are printed whenever set.
fn without_defaults(mut message: Value) -> Value {
    if let Value::Object(fields) = &mut message {
        fields.retain(|_, value| match value {
            Value::Null => false,
            Value::Bool(set) => *set,
            Value::Number(number) => number.as_u64() != Some(0),
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(_) => true,
        });
    }
    message
}
