//! What the readers of VirtualServices and of the Gateway API's routes have in common.

use std::sync::Arc;

use crate::input::objects::{HeaderEdits, Pattern, RouteObject, RuleOrigin};
use crate::input::yaml::Cursor;
use crate::model::source::quoted;

/// Istio's admission takes no longer regex.
const MAX_REGEX: usize = 1024;

pub(super) fn origin(object: &Arc<RouteObject>, index: usize, rule: Cursor) -> RuleOrigin {
    RuleOrigin { object: object.clone(), index, span: rule.span(), unmodelled: None }
}

/// The expression `text`, which comes from `item`. An invalid one is reported.
pub(super) fn pattern(
    item: Cursor,
    text: &str,
    compile: fn(&str) -> Result<Pattern, &'static str>,
) -> Option<Pattern> {
    let compiled = match text.len() {
        0 => Err("it is empty"),
        1..=MAX_REGEX => compile(text),
        _ => Err("it is longer than 1024 bytes"),
    };
    compiled.map_err(|why| item.report(format!("the regex is not valid: {why}"))).ok()
}

/// Whether an edit sets a header or adds a line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edit {
    Set,
    Add,
}

impl HeaderEdits {
    /// istiod turns an edit of `host` into a rewrite, and drops one of any pseudo-header. See
    /// `translateAppendHeaders` in istio/pilot/pkg/networking/core/route/route.go.
    pub(super) fn read_edit(&mut self, edit: Edit, name: &str, value: Cursor) {
        let (name, text) = (name.to_ascii_lowercase(), value.string().unwrap_or_default());
        if text.contains(|c: char| c.is_ascii_control() && c != '\t') {
            value.report(format!("the value of {} has a control character", quoted(&name)));
        }
        if text.matches('%').count() % 2 == 1 {
            value.reject("a header's value has a lone `%`; write `%%`");
        }
        if matches!(&*name, "host" | ":authority") {
            if edit == Edit::Set || self.authority.is_none() {
                self.authority = Some(text.to_owned()).filter(|host| !host.is_empty());
            }
        } else if name.starts_with(':') {
            value.reject(format!("the header {} cannot be edited", quoted(&name)));
        } else {
            let list = if edit == Edit::Set { &mut self.set } else { &mut self.add };
            list.push((name, value.spanned(text.into())));
        }
    }

    pub(super) fn read_removals(&mut self, names: Cursor) {
        let names = names.texts().into_iter().map(|name| name.to_ascii_lowercase());
        self.remove = names.filter(|name| name != "host" && !name.starts_with(':')).collect();
    }
}

/// A port number, where 0 stands for none.
pub(super) fn optional_port(item: Cursor) -> Option<u16> {
    item.unquoted().number(0..=u16::MAX).filter(|port| *port != 0)
}
