//! The parser's events. Scanning is a third of reading a file, so a big one gets a thread for it.

use std::sync::mpsc;

use granit_parser::{Event, Parser, ScanError, Span};

/// For less text than this, a thread costs more than it saves.
const BIG_TEXT: usize = 64 * 1024;
const BATCH: usize = 512;
const BATCHES_AHEAD: usize = 8;

pub(super) type Scanned<'a> = Result<(Event<'a>, Span), Box<ScanError>>;

/// Hands `read` the events of `text`. After a syntax error they go on with the next document.
pub(super) fn scan<'a>(text: &'a str, read: impl FnOnce(&mut dyn Iterator<Item = Scanned<'a>>)) {
    if text.len() < BIG_TEXT {
        return read(&mut events(text));
    }
    let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut events = events(text);
            loop {
                let mut batch = Vec::with_capacity(BATCH);
                batch.extend(events.by_ref().take(BATCH));
                if batch.is_empty() || sender.send(batch).is_err() {
                    break;
                }
            }
        });
        read(&mut batches.into_iter().flatten());
    });
}

fn events(text: &str) -> impl Iterator<Item = Scanned<'_>> {
    let (mut parser, mut has_failed) = (Parser::new_from_str(text), false);
    let next = move || {
        if has_failed && !parser.proceed_next_document().ok()? {
            return None;
        }
        let scanned = parser.next_event()?;
        has_failed = scanned.is_err();
        Some(scanned.map_err(Box::new))
    };
    std::iter::from_fn(next).fuse()
}
