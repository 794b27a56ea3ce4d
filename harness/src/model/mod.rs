//! The nouns that every stage shares. Imports nothing else from this crate.

mod answer;
mod authorizer;
mod branch;
pub(crate) mod config_dump;
mod credentials;
pub(crate) mod extensions;
mod fault;
mod http_request;
mod identity;
mod network;
mod note;
mod probe;
pub(crate) mod proxy_config;
mod simulated;
pub(crate) mod source;
mod version;

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

pub(crate) use answer::*;
pub(crate) use authorizer::*;
pub(crate) use branch::*;
pub(crate) use credentials::*;
pub(crate) use fault::*;
pub(crate) use http_request::*;
pub(crate) use identity::*;
pub(crate) use network::*;
pub(crate) use note::*;
pub(crate) use probe::*;
pub(crate) use proxy_config::{ProxyConfig, ProxyConfigs};
pub(crate) use simulated::*;
pub(crate) use version::*;

/// Cheap to clone: a matrix repeats the same few strings in every probe.
pub(crate) type Text = Arc<str>;

/// An enum whose variants are words of the case format and of the JSON reports.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
        pub(crate) enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $crate::model::Keyword for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn keyword(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::model::Keyword::keyword(*self))
            }
        }
    };
}
pub(crate) use keywords;

/// Implemented by [`keywords!`].
pub(crate) trait Keyword: Copy + 'static {
    const ALL: &'static [Self];

    fn keyword(self) -> &'static str;

    fn from_keyword(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|variant| variant.keyword() == word)
    }
}

/// Serializes a value as it is displayed.
pub(crate) fn as_text<S: serde::Serializer>(
    value: &impl std::fmt::Display,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

/// The results of two pieces of work that are done at once.
pub(crate) fn at_once<A, B: Send>(
    here: impl FnOnce() -> A,
    beside: impl FnOnce() -> B + Send,
) -> (A, B) {
    std::thread::scope(|scope| {
        let (beside, here) = (scope.spawn(beside), here());
        (here, beside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// One allocation for each distinct value: a million probes have a handful of outcomes.
pub(crate) fn intern<T: Eq + Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    known.get(&value).cloned().unwrap_or_else(|| {
        let value = Arc::new(value);
        known.insert(value.clone());
        value
    })
}
