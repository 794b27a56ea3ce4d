//! A program's output, line by line.

use std::io::{self, Write};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// Takes a stream in pieces of any size, and never blocks or fails.
pub(crate) struct LineSink {
    unfinished: Vec<u8>,
    lines: UnboundedSender<String>,
}

/// The sinks for stdout and stderr, and the lines of both, which end when the program does.
pub(crate) fn channel() -> (LineSink, LineSink, UnboundedReceiver<String>) {
    let (sender, lines) = unbounded_channel();
    let sink = |lines| LineSink { unfinished: Vec::new(), lines };
    (sink(sender.clone()), sink(sender), lines)
}

impl LineSink {
    fn send(&mut self) {
        let _ = self.lines.send(String::from_utf8_lossy(&self.unfinished).trim_end().into());
        self.unfinished.clear();
    }
}

impl Write for LineSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.send();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for LineSink {
    fn drop(&mut self) {
        if !self.unfinished.is_empty() {
            self.send();
        }
    }
}
