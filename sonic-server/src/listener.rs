//! The thread that speaks gRPC.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use sonic_client::Cores;
use sonic_client::untyped::Shortcut;
use sonic_proto::inference::grpc_inference_service_server::GrpcInferenceServiceServer;
use tokio::runtime;
use tokio::sync::oneshot;
use tonic::codec::CompressionEncoding;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::service::Service;

/// Triton's limit on a message, and its HTTP/2 window and frame size.
const MAX_MESSAGE: usize = i32::MAX as usize;
const WINDOW: u32 = 4 << 20;

/// Serves until dropped. The listener has its own runtime, so a caller may block or be in any other.
pub(crate) struct Listener {
    pub address: SocketAddr,
    pub shortcut: Shortcut,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Listener {
    pub(crate) fn start(
        wanted: SocketAddr,
        service: Service,
        threads: NonZeroUsize,
        cores: &Cores,
    ) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread()
            .thread_name("sonic-server")
            // More threads would only take turns, and malloc would keep memory for each.
            .max_blocking_threads(threads.get())
            .on_thread_unpark(cores.on_waking())
            .on_thread_park(Cores::rest)
            .enable_all()
            .build()?;
        let (address, incoming) = match bind(&runtime, wanted) {
            Ok(bound) => bound,
            Err(error) => {
                // A plain drop panics if the caller is inside another runtime.
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let shortcut = service.clone().shortcut(runtime.handle().clone());
        let service = GrpcInferenceServiceServer::new(service)
            .accept_compressed(CompressionEncoding::Gzip)
            .accept_compressed(CompressionEncoding::Deflate)
            .max_decoding_message_size(MAX_MESSAGE);
        let server = Server::builder()
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .max_frame_size(WINDOW);
        runtime.spawn(async move {
            if let Err(error) = server.serve_with_incoming(service, incoming).await {
                tracing::error!("the server on {address} stopped: {error}");
            }
        });

        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new()
            .name("sonic-server".into())
            .spawn(move || {
                let _ = runtime.block_on(stopped);
                Cores::rest();
                // This closes the sockets without waiting for a network that is still computing.
                runtime.shutdown_background();
            })
            .map_err(|error| io::Error::other(format!("cannot start a thread: {error}")))?;
        Ok(Self {
            address,
            shortcut,
            running: Some((stop, thread)),
        })
    }
}

fn bind(runtime: &runtime::Runtime, address: SocketAddr) -> io::Result<(SocketAddr, TcpIncoming)> {
    let _context = runtime.enter();
    let incoming = TcpIncoming::bind(address)?;
    Ok((incoming.local_addr()?, incoming.with_nodelay(Some(true))))
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
