//! Lets clients run in short turns, so that the machine's changes of pace fall on all alike.

use std::process::Command;
use std::slice;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::measure::{Running, warm_up};

const TURN: Duration = Duration::from_millis(200);
const TURNS: usize = 10;

/// Long enough for a server to answer what a stopped client has sent.
const REST: Duration = Duration::from_millis(20);

/// A client that has warmed up, and is stopped between its turns.
pub(crate) struct Paused<'a> {
    client: Running,
    /// How many requests its server has answered, of any client.
    count: &'a dyn Fn() -> u64,
}

impl<'a> Paused<'a> {
    pub(crate) fn start(command: &mut Command, count: &'a dyn Fn() -> u64) -> Self {
        let mut client = Running::start(command);
        warm_up(slice::from_mut(&mut client), count);
        let paused = Self { client, count };
        paused.signal(Signal::STOP, REST);
        paused
    }

    fn signal(&self, signal: Signal, then: Duration) {
        kill_process(Pid::from_child(&self.client.0), signal).expect("it is our child");
        sleep(then);
    }

    /// Gives the number of requests in the turn.
    fn take_turn(&mut self) -> u64 {
        let before = (self.count)();
        self.signal(Signal::CONT, TURN);
        self.signal(Signal::STOP, REST);
        self.client.assert_alive();
        (self.count)() - before
    }
}

/// Each client's microseconds of CPU for a request.
#[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
pub(crate) fn in_turns(mut clients: Vec<Paused<'_>>) -> Vec<f64> {
    let mut spent: Vec<_> = clients.iter().map(|own| (own.client.cpu(), 0)).collect();
    for _ in 0..TURNS {
        for (client, (_, requests)) in clients.iter_mut().zip(&mut spent) {
            *requests += client.take_turn();
        }
    }
    let per_request = |(own, (before, requests)): (&Paused<'_>, (Duration, u64))| {
        assert!(requests > 0, "nothing was answered");
        own.client.cpu().saturating_sub(before).as_secs_f64() * 1e6 / requests as f64
    };
    clients.iter().zip(spent).map(per_request).collect()
}
