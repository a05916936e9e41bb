//! Whether a model could be called now.

use std::sync::Arc;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::Instant;

use super::Router;
use crate::{Attempt, CallError, Result};

impl Router {
    /// Checks every server afresh and at once, until one passes. Must be polled on the client's
    /// runtime.
    pub(crate) async fn ready(self: &Arc<Self>) -> Result<()> {
        let mut attempts = Vec::new();
        // The fallback that stands by is started only if it is needed.
        for standby in [false, true] {
            if self.has_ready_server(standby, &mut attempts).await {
                return Ok(());
            }
        }
        Err(CallError::new(&self.target.name, attempts).into())
    }

    async fn has_ready_server(self: &Arc<Self>, standby: bool, failed: &mut Vec<Attempt>) -> bool {
        let mut asked = Vec::new();
        let mut checks = FuturesUnordered::new();
        loop {
            // A check looks its server's name up, which may add routes.
            for route in &self.table.lock().routes {
                if route.is_standby() == standby && !asked.contains(&route.id) {
                    asked.push(route.id);
                    let (role, joined) = (route.role.clone(), route.joined);
                    checks.push(async move {
                        let started = Instant::now();
                        let checked = self.check(&role, joined).await;
                        let took = started.elapsed();
                        checked.map_err(|failure| failure.at(role.label(), took))
                    });
                }
            }
            match checks.next().await {
                Some(Ok(Some(_))) => return true,
                Some(Ok(None)) => {}
                Some(Err(attempt)) => failed.push(attempt),
                None => return false,
            }
        }
    }
}
