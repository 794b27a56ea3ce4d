//! Envoy's two output streams: access log lines on stdout, its own messages on stderr.

use std::collections::VecDeque;
use std::io::{self, Write};

use tokio::sync::{mpsc, watch};

use super::message;

/// How many of Envoy's last messages are kept.
const TAIL: usize = 5;

/// The reading ends. Both close when Envoy ends.
pub(super) struct Output {
    pub log: mpsc::UnboundedReceiver<Vec<u8>>,
    pub messages: watch::Receiver<Messages>,
}

/// Envoy's own messages, already safe to print.
#[derive(Default)]
pub(super) struct Messages {
    pub tail: VecDeque<String>,
    /// How many updates it has refused.
    pub refused: u64,
    /// Why it refused the last one.
    pub reason: String,
}

/// Takes a stream in pieces of any size, and never blocks or fails.
pub(super) struct Sink {
    unfinished: Vec<u8>,
    target: Target,
}

enum Target {
    Log(mpsc::UnboundedSender<Vec<u8>>),
    Messages(watch::Sender<Messages>),
}

/// The sinks for stdout and stderr, and where their contents come out.
pub(super) fn channel() -> (Sink, Sink, Output) {
    let (log_sender, log) = mpsc::unbounded_channel();
    let (message_sender, messages) = watch::channel(Messages::default());
    let sink = |target| Sink { unfinished: Vec::new(), target };
    (
        sink(Target::Log(log_sender)),
        sink(Target::Messages(message_sender)),
        Output { log, messages },
    )
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let (whole, rest) = bytes.split_at(end);
        if !whole.is_empty() {
            let mut lines = std::mem::take(&mut self.unfinished);
            lines.extend_from_slice(whole);
            match &self.target {
                // With no receiver the stream must still be drained, or Envoy buffers it.
                Target::Log(sender) => drop(sender.send(lines)),
                Target::Messages(sender) => sender.send_modify(|messages| messages.record(&lines)),
            }
        }
        self.unfinished.extend_from_slice(rest);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Sink {
    /// A partial access log line is dropped, but a last message without a newline is kept.
    fn drop(&mut self) {
        if let Target::Messages(sender) = &self.target {
            sender.send_modify(|messages| messages.record(&self.unfinished));
        }
    }
}

impl Messages {
    /// A line is a JSON string if Envoy's logger wrote it.
    fn record(&mut self, lines: &[u8]) {
        for line in String::from_utf8_lossy(lines).lines() {
            let text = serde_json::from_str(line).unwrap_or_else(|_| line.to_owned());
            if let Some(reason) = message::refusal(&text) {
                self.refused += 1;
                self.reason = message::readable(reason);
                continue;
            }
            let text = message::readable(&text);
            if !text.is_empty() && self.tail.back() != Some(&text) {
                if self.tail.len() == TAIL {
                    self.tail.pop_front();
                }
                self.tail.push_back(text);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_has_whole_lines_only() {
        let (mut stdout, _stderr, mut output) = channel();
        for piece in ["o", "ne\ntwo\nth", "ree\n", "torn"] {
            stdout.write_all(piece.as_bytes()).unwrap();
        }
        drop(stdout);
        let chunks: Vec<_> = std::iter::from_fn(|| output.log.blocking_recv()).collect();
        assert_eq!(chunks, [&b"one\ntwo\n"[..], b"three\n"]);
    }

    #[test]
    fn refusals_stay_out_of_the_tail() {
        let (_stdout, mut stderr, output) = channel();
        stderr
            .write_all(b"\"Filesystem config update rejected: a\\nb\"\n\"logged\"\nlast word")
            .unwrap();
        drop(stderr);
        let messages = output.messages.borrow();
        assert_eq!((messages.refused, messages.reason.as_str()), (1, "a b"));
        assert_eq!(messages.tail, ["logged", "last word"]);
    }
}
