//! The interface of `facade`, at no cost.

#![expect(clippy::unused_self, reason = "the methods mirror those that measure")]

use std::time::Duration;

use tokio::time::Instant;

use crate::failure::Failure;

pub(crate) struct CallMeters;

impl CallMeters {
    pub(crate) fn new(_model: &str) -> Self {
        Self
    }

    pub(crate) fn answered(&self, _took: Duration) {}

    pub(crate) fn failed(&self) {}
}

pub(crate) struct RequestMeters;

impl RequestMeters {
    pub(crate) fn new(_model: &str, _server: &str) -> Self {
        Self
    }

    pub(crate) fn took_off(&self) {}

    pub(crate) fn landed(&self) {}

    pub(crate) fn sent(&self) {}

    pub(crate) fn answered(&self, _sent_at: Instant) {}

    pub(crate) fn failed(&self, _: &Failure) {}
}

pub(crate) fn count_failed_check(_model: &str, _server: &str, _: &Failure) {}
