//! The sockets to one server. HTTP/1.1 has one request on each at a time.

use std::error::Error;
use std::iter::successors;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::header::CONNECTION;
use http::response::Parts;
use http::{Request, Response, StatusCode, Version};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::failure::{Failure, Fault, Reach};
use crate::transport::socket::{self, Socket};
use crate::transport::{Chunks, Endpoint};
use crate::{Protocol, with_sources};

/// MLServer closes a socket that has been idle for 5 seconds. A request that crossed that close
/// would be lost with no sign of whether it has run.
const LONGEST_IDLE: Duration = Duration::from_secs(4);

pub(super) struct Sockets {
    endpoint: Arc<Endpoint>,
    /// Where the first socket went, so that all reach the server that has been checked.
    address: SocketAddr,
    runtime: Handle,
    /// The socket that was used last is on top.
    idle: Mutex<Vec<Link>>,
    /// Whether the server has answered twice on one socket.
    keeps_alive: AtomicBool,
    has_broken: AtomicBool,
}

/// A socket with the task that drives it. Dropping it closes the socket.
pub(super) struct Link {
    sender: SendRequest<Full<Chunks>>,
    _driver: JoinSet<hyper::Result<()>>,
    idle_since: Instant,
    has_served: bool,
}

impl Sockets {
    /// Must be polled on the client's runtime, which then drives all the sockets.
    pub(super) async fn new(endpoint: &Arc<Endpoint>, first: Socket) -> Result<Self, Failure> {
        Ok(Self {
            endpoint: Arc::clone(endpoint),
            address: first.peer,
            runtime: Handle::current(),
            idle: Mutex::new(vec![Link::start(first).await?]),
            keeps_alive: AtomicBool::new(false),
            has_broken: AtomicBool::new(false),
        })
    }

    /// Whether the server has closed a socket with no notice. It may have restarted with another
    /// model, so what has been checked no longer holds.
    pub(super) fn are_lost(&self) -> bool {
        let is_closed = |link: &Link| link.sender.is_closed();
        self.has_broken.load(Relaxed)
            || (self.keeps_alive.load(Relaxed) && self.idle.lock().last().is_some_and(is_closed))
    }

    /// Takes note of how a request has failed, and passes that on.
    pub(super) fn note(&self, failure: Failure) -> Failure {
        (self.has_broken).fetch_or(failure.is_the_connections(), Relaxed);
        failure
    }

    /// A socket that is ready for a request.
    pub(super) async fn take(&self) -> Result<Link, Failure> {
        while let Some(mut link) = self.take_idle() {
            if link.sender.ready().await.is_ok() {
                return Ok(link);
            }
            // A server that closes every socket after one reply has not restarted for that.
            (self.has_broken).fetch_or(self.keeps_alive.load(Relaxed), Relaxed);
        }
        let link = Box::pin(self.dial()).await.and_then(|link| {
            // By the time that a new server accepts, the old one's sockets have been seen to close.
            let lost = || Failure::new(Fault::Disconnected, "the server has closed the connection");
            (!self.are_lost()).then_some(link).ok_or_else(lost)
        });
        link.map_err(|failure| failure.reached(Reach::Undelivered))
    }

    /// Takes back a socket whose reply has been read to its end.
    pub(super) fn put_back(&self, mut link: Link, reply: &Parts) {
        self.keeps_alive.fetch_or(link.has_served, Relaxed);
        let options = reply.headers.get_all(CONNECTION).iter();
        let mut options = options.flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
        let is_ending = options.any(|option| option.trim_ascii().eq_ignore_ascii_case(b"close"));
        // After a model's exception, the web server of KServe and MLServer hangs up with no notice.
        let is_doomed = reply.status == StatusCode::INTERNAL_SERVER_ERROR;
        if reply.version == Version::HTTP_11 && !is_ending && !is_doomed {
            (link.idle_since, link.has_served) = (Instant::now(), true);
            self.idle.lock().push(link);
        }
    }

    fn take_idle(&self) -> Option<Link> {
        let mut idle = self.idle.lock();
        if idle.last()?.idle_since.elapsed() > LONGEST_IDLE {
            idle.clear();
        }
        idle.pop()
    }

    /// A call may be polled on any thread, but a socket can be opened only on a runtime.
    async fn dial(&self) -> Result<Link, Failure> {
        let (endpoint, address) = (Arc::clone(&self.endpoint), self.address);
        let dialing = async move {
            let mut link = Link::start(endpoint.dial(Protocol::Http, &[address]).await?).await?;
            link.sender.ready().await.map_err(broken)?;
            Ok(link)
        };
        let mut task = JoinSet::new();
        task.spawn_on(dialing, &self.runtime);
        let stopped = || Failure::new(Fault::Disconnected, "the client's runtime has stopped");
        let ended = task.join_next().await.and_then(Result::ok);
        ended.ok_or_else(stopped)?
    }
}

impl Link {
    async fn start(socket: Socket) -> Result<Self, Failure> {
        let handshake = http1::handshake(TokioIo::new(socket.stream));
        let (sender, connection) = handshake.await.map_err(broken)?;
        let mut driver = JoinSet::new();
        driver.spawn(connection);
        Ok(Self {
            sender,
            _driver: driver,
            idle_since: Instant::now(),
            has_served: false,
        })
    }

    /// Waits for the head of the reply.
    pub(super) async fn send(
        &mut self,
        request: Request<Full<Chunks>>,
    ) -> Result<Response<Incoming>, Failure> {
        let sent = self.sender.try_send_request(request).await;
        sent.map_err(|mut error| match error.take_message() {
            Some(_unsent) => broken(error.into_error()).reached(Reach::Undelivered),
            None => broken(error.into_error()),
        })
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
pub(super) fn broken(error: hyper::Error) -> Failure {
    let mut causes = successors(error.source(), |&cause| cause.source());
    socket::broken(
        with_sources(&error),
        causes.find_map(|own| own.downcast_ref()),
    )
}
