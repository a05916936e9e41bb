//! A proxy that adds latency, and misbehaves on request.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const CLIENT_PREFACE: usize = 24;
const FRAME_HEADER: usize = 9;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const ENHANCE_YOUR_CALM: u32 = 11;

/// Forwards bytes between its clients and one server. Those of HTTP/2 go as whole frames.
pub struct Proxy {
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    clients: Mutex<Vec<Arc<Client>>>,
    pings: AtomicUsize,
    stopped: AtomicBool,
}

struct Client {
    socket: Mutex<TcpStream>,
    muted: AtomicBool,
}

impl Proxy {
    /// Starts a proxy that holds everything from the server for `delay`.
    pub fn start(server: SocketAddr, delay: Duration) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            state: Arc::default(),
        };
        let state = Arc::clone(&proxy.state);
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !state.stopped.load(Ordering::SeqCst)) {
                let state = Arc::clone(&state);
                thread::spawn(move || connect(client, server, delay, &state));
            }
        });
        proxy
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many pings its clients have sent.
    pub fn pings(&self) -> usize {
        self.state.pings.load(Ordering::SeqCst)
    }

    /// Drops all that the server sends on the open connections, as a dead link would.
    pub fn mute(&self) {
        for client in self.state.clients.lock().iter() {
            client.muted.store(true, Ordering::SeqCst);
        }
    }

    /// Ends the open connections as gRPC does when it is pinged too often.
    pub fn too_many_pings(&self) {
        let payload = [
            &i32::MAX.to_be_bytes()[..],
            &ENHANCE_YOUR_CALM.to_be_bytes(),
            b"too_many_pings",
        ]
        .concat();
        let header = [
            0,
            0,
            u8::try_from(payload.len()).unwrap(),
            GOAWAY,
            0,
            0,
            0,
            0,
            0,
        ];
        self.end_with(&[&header[..], &payload].concat());
    }

    /// Writes `bytes` on the open connections, and closes them.
    pub fn end_with(&self, bytes: &[u8]) {
        for client in self.state.clients.lock().drain(..) {
            let mut socket = client.socket.lock();
            _ = socket.write_all(bytes);
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        self.end_with(&[]);
        // Wakes the listener.
        _ = TcpStream::connect(self.address);
    }
}

fn connect(
    mut from_client: TcpStream,
    server: SocketAddr,
    delay: Duration,
    state: &Arc<State>,
) -> io::Result<()> {
    let mut from_server = TcpStream::connect(server)?;
    from_client.set_nodelay(true)?;
    from_server.set_nodelay(true)?;
    let mut to_server = from_server.try_clone()?;
    let client = Arc::new(Client {
        socket: Mutex::new(from_client.try_clone()?),
        muted: AtomicBool::new(false),
    });
    state.clients.lock().push(Arc::clone(&client));

    let mut preface = [0; CLIENT_PREFACE];
    from_client.read_exact(&mut preface)?;
    to_server.write_all(&preface)?;
    let is_http2 = preface.starts_with(b"PRI");
    let read = if is_http2 { read_frame } else { read_any };

    let state = Arc::clone(state);
    thread::spawn(move || {
        while let Ok(frame) = read(&mut from_client) {
            let is_new_ping = is_http2 && frame[3] == PING && frame[4] == 0;
            state
                .pings
                .fetch_add(usize::from(is_new_ping), Ordering::SeqCst);
            _ = to_server.write_all(&frame);
        }
        _ = to_server.shutdown(Shutdown::Both);
    });
    let (held, due) = mpsc::channel();
    thread::spawn(move || {
        while let Ok(frame) = read(&mut from_server) {
            _ = held.send((Instant::now() + delay, frame));
        }
    });
    thread::spawn(move || {
        for (time, frame) in due {
            thread::sleep(time.saturating_duration_since(Instant::now()));
            if !client.muted.load(Ordering::SeqCst) {
                _ = client.socket.lock().write_all(&frame);
            }
        }
        _ = client.socket.lock().shutdown(Shutdown::Both);
    });
    Ok(())
}

fn read_any(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = [0; 16 << 10];
    match socket.read(&mut bytes)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        count => Ok(bytes[..count].to_vec()),
    }
}

fn read_frame(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; FRAME_HEADER];
    socket.read_exact(&mut frame)?;
    let length = u32::from_be_bytes([0, frame[0], frame[1], frame[2]]);
    frame.resize(FRAME_HEADER + length as usize, 0);
    socket.read_exact(&mut frame[FRAME_HEADER..])?;
    Ok(frame)
}
