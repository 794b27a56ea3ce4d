//! HTTP/1.1, written byte for byte.

use std::io;

use httparse::Status;

use super::{BufferedStream, Reply, garbled};
use crate::model::HttpRequest;

pub(super) async fn exchange(
    stream: &mut BufferedStream,
    request: &HttpRequest,
) -> io::Result<Reply> {
    let HttpRequest { method, path, host, headers } = request;
    let mut head = format!("{method} {path} HTTP/1.1\r\nhost: {host}\r\n");
    for (name, value) in headers {
        head.extend([name, ": ", value, "\r\n"]);
    }
    head.push_str("\r\n");
    stream.send(head.as_bytes()).await?;
    read_reply(stream, &**method == "HEAD").await
}

pub(super) async fn read_reply(stream: &mut BufferedStream, to_head: bool) -> io::Result<Reply> {
    let mut reply = loop {
        if let Some(reply) = parse_head(&mut stream.unread)? {
            break reply;
        }
        stream.read_more().await?;
    };
    reply.last =
        reply.header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close"));
    if to_head {
        return Ok(reply);
    }
    // Every reply is made by Envoy itself, which always states a length unless there is no body.
    match reply.header("content-length").map(str::parse) {
        Some(length) => reply.body = stream.take(length.map_err(garbled)?).await?,
        None => reply.last |= reply.header("transfer-encoding").is_some(),
    }
    Ok(reply)
}

fn parse_head(unread: &mut Vec<u8>) -> io::Result<Option<Reply>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut head = httparse::Response::new(&mut headers);
    let Status::Complete(length) = head.parse(unread).map_err(garbled)? else { return Ok(None) };
    let text = |header: &httparse::Header| {
        (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    };
    let reply = Reply {
        status: head.code.unwrap_or_default(),
        headers: head.headers.iter().map(text).collect(),
        ..Reply::default()
    };
    unread.drain(..length);
    Ok(Some(reply))
}
