//! Holds something of the client's that one call at a time may use.

use std::borrow::{Borrow, BorrowMut};
use std::sync::Arc;
use std::{mem, process};

use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::errors::failure;

enum State<T> {
    Idle(T),
    Lent,
    Closed,
}

/// In the child of a fork, the value is neither used nor dropped: its threads do not exist there,
/// and its sockets are the parent's.
pub(crate) struct Slot<T> {
    /// What messages call the value.
    noun: &'static str,
    process: u32,
    state: Arc<Mutex<State<T>>>,
}

impl<T> Slot<T> {
    pub(crate) fn new(noun: &'static str, value: T) -> Self {
        Self {
            noun,
            process: process::id(),
            state: Arc::new(Mutex::new(State::Idle(value))),
        }
    }

    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    pub(crate) fn lend(&self, py: Python<'_>) -> PyResult<Loan<T>> {
        self.try_lend()
            .map_err(|problem| failure(py, format!("the {} {problem}", self.noun)))
    }

    fn try_lend(&self) -> Result<Loan<T>, &'static str> {
        if self.is_inherited() {
            return Err("belongs to the process from which this one was forked");
        }
        let mut state = self.state.lock();
        match mem::replace(&mut *state, State::Lent) {
            State::Idle(value) => Ok(Loan {
                value: Some(value),
                home: Arc::clone(&self.state),
            }),
            State::Lent => Err("is still busy with an earlier call, or with its responses"),
            State::Closed => {
                *state = State::Closed;
                Err("is closed")
            }
        }
    }

    /// Drops the value, now or when its loan ends.
    pub(crate) fn close(&self) {
        if !self.is_inherited() {
            let earlier = mem::replace(&mut *self.state.lock(), State::Closed);
            drop(earlier);
        }
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            mem::forget(Arc::clone(&self.state));
        }
    }
}

/// A slot's value, which goes back when this is dropped.
pub(crate) struct Loan<T> {
    value: Option<T>,
    home: Arc<Mutex<State<T>>>,
}

impl<T> Borrow<T> for Loan<T> {
    fn borrow(&self) -> &T {
        self.value.as_ref().expect("only `drop` takes the value")
    }
}

impl<T> BorrowMut<T> for Loan<T> {
    fn borrow_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("only `drop` takes the value")
    }
}

impl<T> Loan<T> {
    pub(crate) fn get(&mut self) -> &mut T {
        self.borrow_mut()
    }
}

impl<T> Drop for Loan<T> {
    fn drop(&mut self) {
        let mut state = self.home.lock();
        if let State::Lent = *state {
            *state = self.value.take().map_or(State::Closed, State::Idle);
        }
    }
}
