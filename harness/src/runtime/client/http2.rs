//! As much of HTTP/2 (RFC 9113) as one request at a time needs.

use std::io;

use loona_hpack::Decoder;
use loona_hpack::encoder::encode_integer;

use super::{BufferedStream, Reply, garbled};
use crate::model::HttpRequest;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const MAX_FRAME: usize = 16_384;
/// An uncompressed gRPC message of no bytes.
const EMPTY_GRPC_MESSAGE: [u8; 5] = [0; 5];

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const CONTINUATION: u8 = 9;

const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

/// The state that outlives a request.
#[derive(Default)]
pub(super) struct Session {
    requests: u32,
    decoder: Decoder<'static>,
    /// Frames to send ahead of the next request.
    pending: Vec<u8>,
}

impl Session {
    pub async fn exchange(
        &mut self,
        stream: &mut BufferedStream,
        request: &HttpRequest,
        scheme: &str,
        grpc: bool,
    ) -> io::Result<Reply> {
        let stream_id = self.requests * 2 + 1;
        let mut out = std::mem::take(&mut self.pending);
        if self.requests == 0 {
            out.extend(PREFACE);
            frame(&mut out, SETTINGS, 0, 0, &[]);
            // Opened once, wide enough for all the bodies that a connection will ever carry.
            frame(&mut out, WINDOW_UPDATE, 0, 0, &(1u32 << 30).to_be_bytes());
        }
        self.requests += 1;

        let block = header_block(request, scheme);
        let last = block.len().div_ceil(MAX_FRAME) - 1;
        for (index, part) in block.chunks(MAX_FRAME).enumerate() {
            let kind = if index == 0 { HEADERS } else { CONTINUATION };
            let ends_stream = if index == 0 && !grpc { END_STREAM } else { 0 };
            let ends_headers = if index == last { END_HEADERS } else { 0 };
            frame(&mut out, kind, ends_stream | ends_headers, stream_id, part);
        }
        if grpc {
            frame(&mut out, DATA, END_STREAM, stream_id, &EMPTY_GRPC_MESSAGE);
        }
        stream.send(&out).await?;
        self.read_reply(stream, stream_id).await
    }

    async fn read_reply(
        &mut self,
        stream: &mut BufferedStream,
        stream_id: u32,
    ) -> io::Result<Reply> {
        let mut reply = Reply::default();
        loop {
            let head = stream.take(9).await?;
            let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
            let (kind, flags) = (head[3], head[4]);
            let ours = u32::from_be_bytes([head[5], head[6], head[7], head[8]]) == stream_id;
            let payload = stream.take(length as usize).await?;
            match kind {
                SETTINGS if flags & ACK == 0 => frame(&mut self.pending, SETTINGS, ACK, 0, &[]),
                GOAWAY => reply.last = true,
                RST_STREAM if ours => return Err(io::ErrorKind::ConnectionReset.into()),
                DATA if ours => reply.body.extend(payload),
                // Envoy's own replies are neither padded nor long enough to be continued.
                HEADERS => {
                    for (name, value) in self.decoder.decode(&payload).map_err(garbled)? {
                        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
                        reply.headers.push((text(&name), text(&value)));
                    }
                }
                _ => {}
            }
            if ours && matches!(kind, DATA | HEADERS) && flags & END_STREAM != 0 {
                let status = reply.header(":status").unwrap_or_default();
                reply.status = status.parse().map_err(garbled)?;
                return Ok(reply);
            }
        }
    }
}

fn frame(out: &mut Vec<u8>, kind: u8, flags: u8, stream_id: u32, payload: &[u8]) {
    out.extend(&(payload.len() as u32).to_be_bytes()[1..]);
    out.extend([kind, flags]);
    out.extend(stream_id.to_be_bytes());
    out.extend(payload);
}

/// Every field as a literal that is not indexed, so that no table has to be kept.
fn header_block(request: &HttpRequest, scheme: &str) -> Vec<u8> {
    let pseudo = [
        (":method", &*request.method),
        (":scheme", scheme),
        (":authority", &*request.host),
        (":path", &*request.path),
    ];
    let regular = request.headers.iter().map(|(name, value)| (&**name, &**value));
    let mut block = Vec::new();
    for (name, value) in pseudo.into_iter().chain(regular) {
        block.push(0);
        for text in [name, value] {
            block.extend(encode_integer(text.len(), 7));
            block.extend(text.as_bytes());
        }
    }
    block
}
