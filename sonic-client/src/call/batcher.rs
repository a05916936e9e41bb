//! Merges the parts of waiting events into one request.
//!
//! A task sends each merged request, so no event depends on another's future being polled. It ends
//! early if all its events have gone.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::Caller;
use super::assemble::ReplyRows;
use super::part::Part;
use crate::{CallError, Cause, Error};

/// What a call gets from its batch. A call whose sender is dropped sends its part alone.
type Answer = Result<Vec<ReplyRows>, CallError>;

#[derive(Default)]
pub(super) struct Batches {
    /// A batch for each shape and set of options.
    open: Vec<Batch>,
    opened: u64,
}

struct Batch {
    id: u64,
    part: Part,
    /// Where each call waits, by its `owner` in the part.
    members: Vec<oneshot::Sender<Answer>>,
}

impl Caller {
    /// Adds `part` to a batch, unless batching is off or the part would fill one alone.
    pub(super) fn merge(self: &Arc<Self>, part: &Part) -> Option<oneshot::Receiver<Answer>> {
        let signature = self.router.target.signature;
        let size = self.pool.settings.batch_size.min(signature.max_batch_size);
        let has_an_id = part.extras().is_some_and(|extras| !extras.id.is_empty());
        if part.entries >= size || has_an_id || !signature.can_merge() {
            return None;
        }
        let mut waiting = self.batches.lock();
        let suits = |own: &Batch| own.part.has_shape_of(part) && own.part.extras() == part.extras();
        let mut found = waiting.open.iter().position(suits);
        if let Some(full) =
            found.take_if(|&mut index| waiting.open[index].part.entries + part.entries > size)
        {
            self.dispatch(waiting.open.swap_remove(full));
        }
        let index = found.unwrap_or_else(|| {
            let context = part.context.clone().without_deadline();
            self.open_batch(&mut waiting, Part::empty(context))
        });

        let batch = &mut waiting.open[index];
        for mut member in part.members.iter().cloned() {
            member.owner = batch.members.len();
            batch.part.push(member);
        }
        let (sender, receiver) = oneshot::channel();
        batch.members.push(sender);
        if batch.part.entries == size {
            self.dispatch(waiting.open.swap_remove(index));
        }
        Some(receiver)
    }

    /// Opens an empty batch, to be sent after the delay at the latest, and returns its index.
    fn open_batch(self: &Arc<Self>, waiting: &mut Batches, part: Part) -> usize {
        waiting.opened += 1;
        let id = waiting.opened;
        let members = Vec::new();
        waiting.open.push(Batch { id, part, members });
        let delay = self.pool.executor.sleep(self.pool.settings.batch_delay);
        let caller = Arc::downgrade(self);
        self.pool.executor.spawn(async move {
            delay.await;
            let Some(caller) = caller.upgrade() else {
                return;
            };
            let mut waiting = caller.batches.lock();
            if let Some(index) = waiting.open.iter().position(|batch| batch.id == id) {
                caller.dispatch(waiting.open.swap_remove(index));
            }
        });
        waiting.open.len() - 1
    }

    fn dispatch(self: &Arc<Self>, batch: Batch) {
        let (caller, part, mut members) = (Arc::clone(self), batch.part, batch.members);
        self.pool.executor.spawn(async move {
            let result = tokio::select! {
                biased;
                _ = join_all(members.iter_mut().map(oneshot::Sender::closed)) => return,
                result = caller.send(part) => result,
            };
            match result {
                Ok(answers) => {
                    let mut shares: Vec<_> = members.iter().map(|_| Vec::new()).collect();
                    for answer in answers {
                        shares[answer.owner].push(answer);
                    }
                    for (member, share) in members.into_iter().zip(shares) {
                        _ = member.send(Ok(share));
                    }
                }
                Err(Error::Call(error))
                    if members.len() == 1 || !caller.may_depend_on_data(error.cause()) =>
                {
                    for member in members {
                        _ = member.send(Err(error.clone()));
                    }
                }
                // If one event's data may have failed the batch, each event is sent again alone.
                Err(_) => drop(members),
            }
        });
    }

    pub(crate) fn may_depend_on_data(&self, cause: Cause) -> bool {
        match cause {
            Cause::Rejected | Cause::BadReply | Cause::Unsupported => true,
            // The tries may have run out before an experiment could tell.
            Cause::ModelFailed => self.pool.settings.allowed_tries.is_some(),
            _ => false,
        }
    }
}
