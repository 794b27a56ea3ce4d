//! The clients: HTTP/1.1, HTTP/2, gRPC and raw bytes, over plain TCP or TLS.
//!
//! Requests are written by hand because HTTP libraries normalize or reject the unusual paths that
//! probes exist to send. A client reports what it saw and does not interpret it.

mod http1;
mod http2;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

pub(crate) use tls::TlsLayer;

use crate::model::{HttpRequest, Protocol};

/// What a probe that is not HTTP sends. Printable text would stall Envoy's protocol inspectors.
const PING: &[u8] = b"\x00ping\r\n";

/// A byte stream under any number of TLS layers.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// What the caller saw.
#[derive(Debug)]
pub(crate) enum ClientResult {
    Reply(Reply),
    /// The connection ended with no reply.
    Closed(io::Error),
    /// One of the caller's own TLS handshakes did not finish.
    NoHandshake(io::Error),
}

/// An HTTP response. A stand-in application gives one to raw bytes too.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub status: u16,
    /// Trailers too; names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// Whether the server is ending the connection.
    pub last: bool,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// Connects to the entry listener, and sends the PROXY header that tells Envoy where the connection
/// goes.
pub(crate) async fn dial(entry_listener: SocketAddr, proxy_header: &[u8]) -> io::Result<TcpStream> {
    let mut socket = TcpStream::connect(entry_listener).await?;
    socket.set_nodelay(true)?;
    socket.write_all(proxy_header).await?;
    Ok(socket)
}

/// A second handle on a socket, which can shut it down cleanly even after its TLS has failed.
pub(crate) struct ShutdownHandle(std::net::TcpStream);

impl ShutdownHandle {
    pub fn prepare(socket: &TcpStream) -> io::Result<Self> {
        Ok(Self(socket.as_fd().try_clone_to_owned()?.into()))
    }

    /// Stops sending, and reads until the other end has closed too.
    pub async fn close(self) {
        if let Ok(mut socket) = TcpStream::from_std(self.0) {
            let _ = socket.shutdown().await;
            let _ = tokio::io::copy(&mut socket, &mut tokio::io::sink()).await;
        }
    }
}

/// One connection, with one request in flight at most.
pub(crate) struct Connection {
    stream: BufferedStream,
    protocol: Protocol,
    scheme: &'static str,
    http2: http2::Session,
}

impl Connection {
    /// Runs the handshakes of `layers`, outermost first.
    pub async fn open(
        socket: TcpStream,
        layers: &[TlsLayer],
        protocol: Protocol,
        scheme: &'static str,
    ) -> io::Result<Self> {
        // Closing with a reset avoids TIME_WAIT, which would use up the ports in a large case.
        socket.set_zero_linger()?;
        let mut stream: Box<dyn Stream> = Box::new(socket);
        for layer in layers {
            stream = layer.wrap(stream).await?;
        }
        let stream = BufferedStream { inner: stream, unread: Vec::with_capacity(4096) };
        Ok(Self { stream, protocol, scheme, http2: http2::Session::default() })
    }

    /// Sends once and never retries: a second attempt would be counted twice.
    pub async fn exchange(&mut self, request: &HttpRequest) -> ClientResult {
        let stream = &mut self.stream;
        let reply = match self.protocol {
            Protocol::Http1 => http1::exchange(stream, request).await,
            Protocol::Http2 => self.http2.exchange(stream, request, self.scheme, false).await,
            Protocol::Grpc => self.http2.exchange(stream, request, self.scheme, true).await,
            Protocol::Tcp | Protocol::Tls => {
                async {
                    stream.send(PING).await?;
                    http1::read_reply(stream, false).await
                }
                .await
            }
        };
        reply.map_or_else(ClientResult::Closed, ClientResult::Reply)
    }
}

/// A stream and the bytes read from it but not yet used.
struct BufferedStream {
    inner: Box<dyn Stream>,
    unread: Vec<u8>,
}

impl BufferedStream {
    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.inner.write_all(bytes).await?;
        self.inner.flush().await
    }

    async fn read_more(&mut self) -> io::Result<()> {
        self.unread.reserve(2048);
        match self.inner.read_buf(&mut self.unread).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    async fn take(&mut self, count: usize) -> io::Result<Vec<u8>> {
        while self.unread.len() < count {
            self.read_more().await?;
        }
        Ok(self.unread.drain(..count).collect())
    }
}

fn garbled(error: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}
