//! The floor: the same values copied once and written to a bare socket, and a reply of the same
//! size. Triton cannot answer that, so a sink does.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use sonic_runtime::BoxError;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use super::{IN_FLIGHT, keep_in_flight};
use crate::workload::Workload;

/// A connection like the one that our client makes on loopback.
pub(super) async fn unpaced(server: SocketAddr) -> io::Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    rustix::net::sockopt::set_tcp_congestion(&socket, "reno")?;
    let stream = socket.connect(server).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub(super) async fn run(workload: Workload, server: SocketAddr) -> Result<(), BoxError> {
    let inputs = Arc::new(workload.inputs());
    keep_in_flight(|| {
        let inputs = Arc::clone(&inputs);
        async move {
            let mut socket = unpaced(server).await?;
            let (mut request, mut reply) = (Vec::new(), vec![0; workload.reply_bytes()]);
            loop {
                request.clear();
                for input in &*inputs {
                    request.extend_from_slice(bytemuck::cast_slice(&input.values));
                }
                socket.write_all(&request).await?;
                socket.read_exact(&mut reply).await?;
            }
        }
    })
    .await
}

/// Answers one client's requests, and counts them.
pub(crate) struct Sink {
    pub(crate) address: SocketAddr,
    answered: Arc<AtomicU64>,
}

impl Sink {
    pub(crate) fn start(workload: Workload) -> Self {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
        let sink = Self {
            address: listener.local_addr().expect("it is bound"),
            answered: Arc::default(),
        };
        let answered = Arc::clone(&sink.answered);
        let size = workload
            .inputs()
            .iter()
            .map(|input| size_of_val(&*input.values))
            .sum();
        thread::spawn(move || {
            for mut socket in listener.incoming().flatten().take(IN_FLIGHT) {
                let answered = Arc::clone(&answered);
                let (mut request, reply) = (vec![0; size], vec![0; workload.reply_bytes()]);
                thread::spawn(move || {
                    _ = socket.set_nodelay(true);
                    while socket
                        .read_exact(&mut request)
                        .and_then(|()| socket.write_all(&reply))
                        .is_ok()
                    {
                        answered.fetch_add(1, Ordering::Relaxed);
                    }
                });
            }
        });
        sink
    }

    pub(crate) fn answered(&self) -> u64 {
        self.answered.load(Ordering::Relaxed)
    }
}
