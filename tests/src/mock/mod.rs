//! A real gRPC or HTTP server on loopback that echoes tensors, with scripted faults.

mod echo;
mod http_api;
mod service;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use prost::Message;
use rustix::process::{Resource, getrlimit, setrlimit};
use sonic_proto::inference::repository_index_response::ModelIndex;
use sonic_proto::inference::{ModelConfig, ModelInferRequest, ModelInferResponse};
use sonic_runtime::{Protocol, Server};
use sonic_schema::{Config, ParseOptions};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::Instant;
use tokio_stream::StreamExt;
use tonic::Status;
use tonic::transport::server::TcpIncoming;

use crate::port::{Port, bind};

/// What the mock does with one inference request.
#[derive(Clone)]
pub enum Act {
    /// Answers with each input as the output at the same position.
    Echo,
    /// Answers with zeros in the shapes of the config, which must be fixed.
    Zeros,
    /// Echoes after a pause.
    Delay(Duration),
    /// Echoes after this much work, of which the server does one piece at a time.
    Work(Duration),
    /// Does the other act once the gate lets the request through.
    Held(Gate, Box<Self>),
    /// Never answers.
    Stall,
    /// Answers with an error.
    Fail(Status),
    /// Echoes, and changes the reply.
    Tamper(Arc<dyn Fn(&mut ModelInferResponse) + Send + Sync>),
    /// Answers with this HTTP status and body, and over gRPC an OK status if the former is 200.
    Raw(u16, Vec<u8>),
    /// Answers as a proxy might.
    Page(Page),
    /// Resets the stream with this HTTP/2 error code, or over HTTP closes the socket.
    Reset(u32),
}

/// An HTTP status and headers, with no body and no trailers.
#[derive(Clone)]
pub struct Page(pub u16, pub Vec<(&'static str, &'static str)>);

impl Act {
    /// Makes an [`Act::Tamper`].
    pub fn tamper(change: impl Fn(&mut ModelInferResponse) + Send + Sync + 'static) -> Self {
        Self::Tamper(Arc::new(change))
    }
}

/// Holds requests back until the test releases them.
#[derive(Clone)]
pub struct Gate(Arc<Semaphore>);

impl Gate {
    /// One that lets nothing through yet.
    pub fn closed() -> Self {
        Self(Arc::new(Semaphore::new(0)))
    }

    /// Makes an [`Act::Held`].
    pub fn hold(&self, then: Act) -> Act {
        Act::Held(self.clone(), Box::new(then))
    }

    /// Lets so many more requests through, in the order in which they came.
    pub fn release(&self, requests: usize) {
        self.0.add_permits(requests);
    }
}

type Script = Box<dyn FnMut(&ModelInferRequest) -> Act + Send>;

/// What the mock serves, which a test may change, and what it has seen.
#[derive(Default)]
pub struct MockState {
    /// The one model's config.
    pub config: ModelConfig,
    /// The model's versions.
    pub versions: Vec<String>,
    /// The configs of the versions that differ from `config`.
    pub configs: BTreeMap<String, ModelConfig>,
    /// Errors with which to answer methods, by their names.
    pub refusals: BTreeMap<&'static str, Status>,
    /// Pages with which to answer methods, by their names.
    pub pages: BTreeMap<&'static str, Page>,
    /// Methods that are never answered.
    pub ignored: BTreeSet<&'static str>,
    /// The index, if it is not just the one model.
    pub index: Option<Vec<ModelIndex>>,
    /// From the next start, its `MAX_CONCURRENT_STREAMS`.
    pub max_streams: Option<u32>,
    /// The `authorization` header without which every call is refused.
    pub authorization: Option<String>,
    /// From the next start, sends GOAWAY on connections of this age.
    pub connection_age: Option<Duration>,
    /// Whether to leave `requests` empty, for long runs.
    pub forgetful: bool,
    /// Whether a script also gets the inputs that are in shared memory, after the inline ones.
    pub shows_shared_inputs: bool,

    /// The inference requests so far.
    pub requests: Vec<ModelInferRequest>,
    /// How often each method was called.
    pub calls: BTreeMap<String, usize>,
    /// The headers of the last call.
    pub headers: http::HeaderMap,
    /// The URI of the last call.
    pub uri: http::Uri,
    /// How many connections were accepted.
    pub connections: usize,
    /// The most inference requests that were in flight at once.
    pub most_in_flight: usize,
    /// The shared memory that is registered, by name.
    pub regions: BTreeMap<String, Arc<File>>,

    /// The inference requests that are neither answered nor cancelled. HTTP cancels none.
    pub in_flight: usize,

    busy_until: Option<Instant>,
    /// The servers that get the calls in turn, if this one is a balancer.
    backends: Vec<service::Front>,
    script: Option<Script>,
}

/// The server. It has a thread of its own, so killing it closes its sockets as a crash would.
pub struct Mock {
    state: Arc<Mutex<MockState>>,
    protocol: Protocol,
    port: Port,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// A process that another test is starting holds a copy of the last listener until it has started.
fn listen(address: SocketAddr) -> TcpListener {
    let deadline = Instant::now() + Duration::from_mins(1);
    loop {
        match bind(address).and_then(|socket| socket.listen(1024)) {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(5)),
            listening => return listening.unwrap(),
        }
    }
}

impl Mock {
    /// Serves version 1 of a model folder, whose path starts at the `tests` folder.
    pub fn serve(model: impl AsRef<Path>) -> Self {
        Self::speaking(Protocol::Grpc, model)
    }

    /// Like [`serve`](Self::serve), in either protocol.
    pub fn speaking(protocol: Protocol, model: impl AsRef<Path>) -> Self {
        // Unlike Triton, it keeps a descriptor for each region.
        let mut files = getrlimit(Resource::Nofile);
        files.current = files.maximum;
        _ = setrlimit(Resource::Nofile, files);

        let folder = crate::root().join("tests").join(model);
        let config = Config::load(folder, ParseOptions::default()).unwrap();
        let state = MockState {
            config: ModelConfig::decode(config.to_wire().as_slice()).unwrap(),
            versions: vec!["1".to_owned()],
            ..MockState::default()
        };
        let mut mock = Self {
            state: Arc::new(Mutex::new(state)),
            protocol,
            port: Port::reserve(),
            running: None,
        };
        mock.restart();
        mock
    }

    /// From now on lists no versions and no tensors and has no config, as MLServer does by default.
    pub fn be_terse(&self) {
        let mut state = self.state();
        state.versions.clear();
        state.configs.insert(String::new(), ModelConfig::default());
        (state.refusals).insert("ModelConfig", Status::unimplemented("not here"));
    }

    /// Passes each call from now on to the next of `backends`, as a balancer on this host would.
    pub fn balance<'a>(&self, backends: impl IntoIterator<Item = &'a Self>) {
        let front = |mock: &Self| service::Front::new(Arc::clone(&mock.state));
        self.state().backends = backends.into_iter().map(front).collect();
    }

    /// The mock's address, the same after a restart.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The protocol that it speaks.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The mock as a client's settings name it.
    pub fn server(&self) -> Server {
        Server::from(self.address()).protocol(self.protocol)
    }

    /// Locks its state.
    pub fn state(&self) -> MutexGuard<'_, MockState> {
        self.state.lock()
    }

    /// How often a method, such as `ModelInfer`, was called.
    pub fn calls(&self, method: &str) -> usize {
        self.state().calls.get(method).copied().unwrap_or(0)
    }

    /// Decides what to do with each inference request from now on.
    pub fn script(&self, script: impl FnMut(&ModelInferRequest) -> Act + Send + 'static) {
        self.state().script = Some(Box::new(script));
    }

    /// Does the same with every inference request from now on.
    pub fn always(&self, act: Act) {
        self.script(move |_| act.clone());
    }

    /// Does these in turn, and then echoes.
    pub fn next(&self, acts: impl IntoIterator<Item = Act, IntoIter: Send + 'static>) {
        let mut acts = acts.into_iter();
        self.script(move |_| acts.next().unwrap_or(Act::Echo));
    }

    /// Closes every socket, and forgets all shared memory.
    pub fn kill(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().unwrap();
            self.state().regions.clear();
        }
    }

    /// Kills the server if it runs, and starts it on the same port.
    pub fn restart(&mut self) {
        self.kill();
        let mut server =
            tonic::transport::Server::builder().max_concurrent_streams(self.state().max_streams);
        if let Some(age) = self.state().connection_age {
            server = server.max_connection_age(age);
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let listener = {
            let _runtime = runtime.enter();
            listen(self.address())
        };
        let state = Arc::clone(&self.state);
        let incoming = TcpIncoming::from(listener)
            .with_nodelay(Some(true))
            .map(move |socket| {
                state.lock().connections += 1;
                socket
            });
        let service = service::Front::new(Arc::clone(&self.state));
        let (stop, stopped) = oneshot::channel();
        match self.protocol {
            Protocol::Http => _ = runtime.spawn(http_api::serve(service, incoming)),
            _ => _ = runtime.spawn(server.serve_with_incoming(service, incoming)),
        }
        let thread = thread::spawn(move || _ = runtime.block_on(stopped));
        self.running = Some((stop, thread));
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.kill();
    }
}
