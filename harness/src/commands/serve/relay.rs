//! Relays one connection from a loopback port to Envoy's entry listener, byte for byte.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use crate::runtime::client;

/// The content types of TLS records: alert and handshake.
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;

/// The first byte that went each way.
#[derive(Default)]
pub(super) struct Traffic {
    sent: Option<u8>,
    received: Option<u8>,
}

impl Traffic {
    pub fn tls_met_plaintext(&self) -> bool {
        self.sent == Some(HANDSHAKE)
            && self.received.is_some_and(|byte| byte != HANDSHAKE && byte != ALERT)
    }
}

/// Relays until Envoy closes its side. Envoy's access log gives the reason.
pub(super) async fn carry(
    mut caller: TcpStream,
    entry_listener: SocketAddr,
    proxy_header: Vec<u8>,
) -> Traffic {
    let mut traffic = Traffic::default();
    let Ok(mut envoy) = client::dial(entry_listener, &proxy_header).await else { return traffic };
    let _ = caller.set_nodelay(true);
    let ((from_caller, to_caller), (from_envoy, to_envoy)) = (caller.split(), envoy.split());
    let inward = async {
        let _ = pass(from_caller, to_envoy, &mut traffic.sent).await;
        std::future::pending().await
    };
    tokio::select! {
        () = inward => {}
        _ = pass(from_envoy, to_caller, &mut traffic.received) => {}
    }
    traffic
}

async fn pass(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    first: &mut Option<u8>,
) -> io::Result<()> {
    let mut buffer = vec![0; 16 * 1024];
    // A reset ends the stream as a close does, and has to reach the other side as well.
    while let Ok(count @ 1..) = from.read(&mut buffer).await {
        first.get_or_insert(buffer[0]);
        to.write_all(&buffer[..count]).await?;
    }
    to.shutdown().await
}
