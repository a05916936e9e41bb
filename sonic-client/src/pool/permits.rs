//! The bound on one server's requests in flight, and each model's share of it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// One in so many permits is reserved, in equal parts for each of the client's models.
const RESERVED_ONE_IN: usize = 4;

/// A model whose share has been halved gets one permit back for so many requests.
const REQUESTS_PER_PERMIT: usize = 32;

/// The models that a client has been asked for. One has its reserve from then on, so that it finds
/// room even on a server that it has yet to reach.
#[derive(Default)]
pub(super) struct Models {
    names: Mutex<BTreeSet<String>>,
    count: AtomicUsize,
}

impl Models {
    pub(super) fn add(&self, name: &str) {
        let is_new = self.names.lock().insert(name.to_owned());
        self.count.fetch_add(is_new.into(), Relaxed);
    }
}

/// There are `max_in_flight` permits, or as many as the server has streams if that is fewer.
/// A request that waited for a stream inside h2 would be using up its deadline.
pub(super) struct Permits {
    max_in_flight: usize,
    models: Arc<Models>,
    size: AtomicUsize,
    /// The requests that have a permit or wait for one.
    load: AtomicUsize,
    /// The requests that have a permit, and that no call waits for.
    abandoned: AtomicUsize,
    /// An account for each model that has ever had a share. None is removed, so an index stays valid.
    accounts: Mutex<Vec<Account>>,
}

struct Account {
    model: String,
    limit: usize,
    /// How many requests must end before the model has its whole `limit` again.
    owed: usize,
    /// A permit counts as taken from when it is granted, which may be before its request wakes.
    taken: usize,
    waiting: usize,
    /// The permits that have been granted to waiting requests, which are served in order.
    granted: Arc<Semaphore>,
}

impl Account {
    fn allowed(&self) -> usize {
        self.limit - self.owed.div_ceil(REQUESTS_PER_PERMIT)
    }
}

/// One model's claim on the permits.
#[derive(Clone)]
pub(super) struct Share {
    permits: Arc<Permits>,
    account: usize,
    granted: Arc<Semaphore>,
}

impl Permits {
    pub(super) fn new(max_in_flight: usize, models: &Arc<Models>) -> Arc<Self> {
        Arc::new(Self {
            max_in_flight,
            models: Arc::clone(models),
            size: AtomicUsize::new(max_in_flight),
            load: AtomicUsize::new(0),
            abandoned: AtomicUsize::new(0),
            accounts: Mutex::default(),
        })
    }

    /// All shares of one model have at most `limit` permits between them.
    pub(super) fn share(self: &Arc<Self>, model: &str, limit: usize) -> Share {
        let mut accounts = self.accounts.lock();
        let known = (accounts.iter()).position(|own| own.model == model && own.limit == limit);
        let account = known.unwrap_or_else(|| {
            accounts.push(Account {
                model: model.to_owned(),
                limit,
                owed: 0,
                taken: 0,
                waiting: 0,
                granted: Arc::new(Semaphore::new(0)),
            });
            accounts.len() - 1
        });
        Share {
            permits: Arc::clone(self),
            granted: Arc::clone(&accounts[account].granted),
            account,
        }
    }

    pub(super) fn load(&self) -> usize {
        self.load.load(Relaxed)
    }

    pub(super) fn in_flight(&self) -> usize {
        self.load().min(self.size.load(Relaxed))
    }

    pub(super) fn fit_to(&self, max_streams: usize) {
        let wanted = max_streams.clamp(1, self.max_in_flight);
        if wanted != self.size.load(Relaxed) {
            self.change(|_| self.size.store(wanted, Relaxed));
        }
    }

    /// Makes a change, and grants the permits that it frees. The model that has fewest goes first.
    fn change(&self, change: impl FnOnce(&mut [Account])) {
        let accounts = &mut *self.accounts.lock();
        change(accounts);
        while let Some(next) = (0..accounts.len())
            .filter(|&index| accounts[index].waiting > 0 && self.has_room(accounts, index))
            .min_by_key(|&index| accounts[index].taken)
        {
            let account = &mut accounts[next];
            account.waiting -= 1;
            account.taken += 1;
            account.granted.add_permits(1);
        }
    }

    fn has_room(&self, accounts: &[Account], index: usize) -> bool {
        let size = self.size.load(Relaxed);
        let free = size.saturating_sub(accounts.iter().map(|account| account.taken).sum());
        let models = self.models.count.load(Relaxed).max(accounts.len());
        let reserved = (size / RESERVED_ONE_IN).max(1).min(size - 1);
        let each = (reserved / models).max(1);
        let unused = |account: &Account| each.min(account.limit).saturating_sub(account.taken);
        let own = &accounts[index];
        let held_back = match unused(own) {
            0 => accounts.iter().map(unused).sum::<usize>() + each * (models - accounts.len()),
            _ => 0,
        };
        own.taken < own.allowed() && free > held_back.min(reserved)
    }
}

impl Share {
    /// Counts a request, which must later [`leave`](Self::leave).
    pub(super) fn join(&self) {
        self.permits.load.fetch_add(1, Relaxed);
    }

    pub(super) fn try_take(&self) -> bool {
        let accounts = &mut *self.permits.accounts.lock();
        let has_room = self.permits.has_room(accounts, self.account);
        accounts[self.account].taken += usize::from(has_room);
        has_room
    }

    pub(super) async fn take(&self) {
        self.change(|account| account.waiting += 1);
        let waiter = Waiter(self);
        let permit = self.granted.acquire().await;
        permit.expect("the semaphore is never closed").forget();
        std::mem::forget(waiter);
    }

    pub(super) fn leave(&self, had_a_permit: bool) {
        self.permits.load.fetch_sub(1, Relaxed);
        if had_a_permit {
            self.change(|account| {
                account.taken -= 1;
                account.owed = account.owed.saturating_sub(1);
            });
        }
    }

    /// Takes a permit, whether there is room or not, for a request that is about to give up its own.
    pub(super) fn keep_for_abandoned(&self) -> AbandonedPermit {
        self.join();
        self.permits.abandoned.fetch_add(1, Relaxed);
        self.change(|account| account.taken += 1);
        AbandonedPermit(self.clone())
    }

    /// Whether a request would have to wait for abandoned ones, which may never end.
    pub(super) fn is_clogged(&self) -> bool {
        let abandoned = self.permits.abandoned.load(Relaxed);
        abandoned > 0 && {
            let accounts = &*self.permits.accounts.lock();
            accounts[self.account].taken <= abandoned
                && !self.permits.has_room(accounts, self.account)
        }
    }

    /// Has the model keep half as many requests in flight, for a while.
    pub(super) fn halve(&self) {
        self.change(|account| {
            let withheld = (account.allowed() / 2).saturating_mul(REQUESTS_PER_PERMIT);
            account.owed = account.owed.saturating_add(withheld);
        });
    }

    fn change(&self, change: impl FnOnce(&mut Account)) {
        (self.permits).change(|accounts| change(&mut accounts[self.account]));
    }
}

pub(super) struct AbandonedPermit(Share);

impl Drop for AbandonedPermit {
    fn drop(&mut self) {
        self.0.permits.abandoned.fetch_sub(1, Relaxed);
        self.0.leave(true);
    }
}

/// Withdraws a request that is dropped while it waits.
struct Waiter<'a>(&'a Share);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.change(|account| match account.waiting {
            // Every request in the queue has been granted a permit, so one is left over.
            0 => account.taken -= account.granted.forget_permits(1),
            _ => account.waiting -= 1,
        });
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn take_all(share: &Share) -> usize {
        let taken = std::iter::repeat_with(|| share.try_take()).take_while(|&took| took);
        taken.inspect(|_| share.join()).count()
    }

    #[test]
    fn the_limit_follows_the_servers_while_requests_are_out() {
        let permits = Permits::new(4, &Arc::default());
        let share = permits.share("a", 4);
        assert_eq!(take_all(&share), 4);
        permits.fit_to(1);
        share.leave(true);
        share.leave(true);
        assert_eq!(take_all(&share), 0);
        permits.fit_to(3);
        assert_eq!(take_all(&share), 1);
        permits.fit_to(usize::MAX);
        assert_eq!(take_all(&share), 1);
    }

    #[test]
    fn a_halved_share_keeps_one_permit_and_grows_back() {
        let share = Permits::new(8, &Arc::default()).share("a", 8);
        (0..5).for_each(|_| share.halve());
        let mut rounds = Vec::new();
        while rounds.last() != Some(&8) {
            rounds.push(take_all(&share));
            (0..rounds[rounds.len() - 1]).for_each(|_| share.leave(true));
        }
        assert_eq!(rounds[..33], [[1; 32].as_slice(), &[2]].concat());
        assert!(rounds.is_sorted());
    }

    #[test]
    fn a_quarter_is_reserved_in_equal_parts_and_the_total_holds() {
        // The permits, each model's limit, and what each then gets in turn.
        for (size, limits, expected) in [
            (64, &[64, 64][..], &[56, 8][..]),
            (64, &[64, 64, 64], &[54, 5, 5]),
            (64, &[64, 2], &[62, 2]),
            (64, &[10, 64], &[10, 54]),
            (2, &[2, 2], &[1, 1]),
            (1, &[1, 1], &[1, 0]),
        ] {
            let permits = Permits::new(size, &Arc::default());
            let named = limits.iter().zip(["a", "b", "c"]);
            let shares: Vec<_> = named
                .map(|(&limit, name)| permits.share(name, limit))
                .collect();
            assert_eq!(shares.iter().map(take_all).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn a_freed_permit_goes_to_the_model_with_fewest_and_back_if_its_request_is_dropped() {
        let permits = Permits::new(3, &Arc::default());
        let busy = permits.share("busy", 3);
        assert_eq!(take_all(&busy), 3);
        let late = permits.share("late", 3);
        let (mut first, mut second) = (Box::pin(busy.take()), Box::pin(late.take()));
        assert_eq!((&mut first).now_or_never(), None);
        assert_eq!((&mut second).now_or_never(), None);

        busy.leave(true);
        assert_eq!((&mut first).now_or_never(), None);
        drop(second);
        assert_eq!((&mut first).now_or_never(), None, "it stays reserved");
        assert_eq!(take_all(&late), 1);
        busy.leave(true);
        assert_eq!(first.now_or_never(), Some(()));
    }

    #[test]
    fn models_that_have_yet_to_come_hold_back_no_more_than_a_quarter() {
        for (count, expected) in [(1, 64), (2, 56), (40, 48), (100, 48)] {
            let models = Arc::new(Models::default());
            (0..count).for_each(|model| models.add(&format!("{model}")));
            assert_eq!(
                take_all(&Permits::new(64, &models).share("0", 64)),
                expected
            );
        }
    }
}
