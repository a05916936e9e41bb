//! Buffers that go back to a pool, so that steady state allocates no tensor memory.
//!
//! A buffer is on the heap, or in shared memory once a local server has taken its like that way.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::{io, mem};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::shm::{Region, Regions};

/// The most bytes that all pools of the process keep between them.
const MAX_IDLE_BYTES: usize = 256 << 20;

/// A buffer past this size is kept only if it was a quarter full. Otherwise every buffer would in
/// time be as large as the largest event.
const ALWAYS_KEPT_BYTES: usize = 128 << 10;

static IDLE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Words, not bytes, so that every element type is aligned.
type Storage = Vec<u64>;

/// Idle buffers of one use, and so of similar size. The last one in is the warmest in cache.
#[derive(Clone, Default)]
pub(crate) struct BufferPool(Arc<Idle>);

#[derive(Default)]
struct Idle {
    heap: Mutex<Vec<Storage>>,
    /// The regions of the server that last answered through shared memory.
    regions: Mutex<Weak<Regions>>,
}

impl Idle {
    fn take(&self) -> Storage {
        let storage = self.heap.lock().pop().unwrap_or_default();
        IDLE_BYTES.fetch_sub(size_of_val(storage.as_slice()), Ordering::Relaxed);
        storage
    }

    fn keep(&self, storage: Storage) {
        let size = size_of_val(storage.as_slice());
        let add = |idle| Some(idle + size).filter(|&all| all <= MAX_IDLE_BYTES);
        let counted = IDLE_BYTES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
        if counted.is_ok() {
            self.heap.lock().push(storage);
        }
    }
}

impl Drop for Idle {
    fn drop(&mut self) {
        while !self.take().is_empty() {}
    }
}

impl BufferPool {
    /// An empty buffer. It holds no memory until it is first written.
    pub(crate) fn buffer(&self) -> Buffer {
        Buffer {
            storage: Storage::new(),
            region: None,
            lent: None,
            len: 0,
            pool: self.clone(),
        }
    }

    /// A buffer of the first `len` bytes of `region`.
    pub(crate) fn buffer_in(&self, region: Region, len: usize) -> Buffer {
        let mut buffer = self.buffer();
        (buffer.region, buffer.len) = (Some(region), len);
        buffer
    }

    /// What the regions of this pool's buffers are known by.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Has buffers from now on use the idle ones of `regions` before the heap.
    pub(crate) fn draw_on(&self, regions: &Arc<Regions>) {
        *self.0.regions.lock() = Arc::downgrade(regions);
    }
}

/// A growable, 8-aligned byte buffer.
pub struct Buffer {
    /// The storage stays initialised past `len`, so that reuse needs no zeroing.
    storage: Storage,
    /// If there is a region, it has the content, and `storage` is empty.
    region: Option<Region>,
    /// The same goes for another's memory, which is never written to.
    lent: Option<Bytes>,
    len: usize,
    pool: BufferPool,
}

impl Buffer {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn as_mut(&mut self) -> &mut [u8] {
        match &mut self.region {
            Some(region) => &mut region.bytes_mut()[..self.len],
            None => &mut bytemuck::cast_slice_mut(&mut self.storage)[..self.len],
        }
    }

    pub(crate) fn region(&self) -> Option<&Region> {
        self.region.as_ref()
    }

    /// The content, and the room behind it.
    fn memory(&self) -> &[u8] {
        match (&self.region, &self.lent) {
            (Some(region), _) => region.bytes(),
            (_, Some(lent)) => lent,
            _ => bytemuck::cast_slice(&self.storage),
        }
    }

    /// Appends `bytes`, with no copy if they are the only ones and are aligned as ours are.
    pub(crate) fn extend_from_lent(&mut self, bytes: Bytes) {
        if self.memory().is_empty() && bytes.as_ptr().addr().is_multiple_of(align_of::<u64>()) {
            (self.len, self.lent) = (bytes.len(), Some(bytes));
        } else {
            self.extend_from_slice(&bytes);
        }
    }

    /// Appends `count` bytes of stale content, all of which the caller must overwrite.
    pub(crate) fn grow(&mut self, count: usize) -> &mut [u8] {
        let start = self.len;
        if self.memory().len() < start + count || self.lent.is_some() {
            self.make_room(start + count);
        }
        self.len += count;
        &mut self.as_mut()[start..]
    }

    #[cold]
    fn make_room(&mut self, bytes: usize) {
        if let Some(lent) = self.lent.take() {
            let len = mem::take(&mut self.len);
            self.grow(bytes)[..len].copy_from_slice(&lent[..len]);
            self.len = len;
            return;
        }
        if self.memory().is_empty() {
            let regions = self.pool.0.regions.lock().upgrade();
            self.region = regions.and_then(|regions| regions.take(self.pool.id(), bytes, None));
            if self.region.is_some() {
                return;
            }
        }
        if self.storage.is_empty() {
            self.storage = self.pool.0.take();
        }
        let words = bytes.div_ceil(size_of::<u64>());
        if self.storage.len() < words {
            self.storage.resize(words, 0);
        }
        if let Some(outgrown) = self.region.take() {
            let content = &outgrown.bytes()[..self.len];
            self.as_mut().copy_from_slice(content);
        }
    }

    pub(crate) fn grow_zeroed(&mut self, count: usize) -> &mut [u8] {
        let bytes = self.grow(count);
        bytes.fill(0);
        bytes
    }

    pub(crate) fn extend_from_slice(&mut self, bytes: &[u8]) {
        self.grow(bytes.len()).copy_from_slice(bytes);
    }

    /// Takes `count` bytes off the end.
    pub(crate) fn shrink(&mut self, count: usize) {
        self.len -= count;
    }

    /// Empties the buffer into words that never go back to the pool. Shared memory is copied, since
    /// the child of a fork would see its parent use it again.
    pub(crate) fn take_words(&mut self) -> Vec<u64> {
        let len = mem::take(&mut self.len);
        let mut words = mem::take(&mut self.storage);
        words.resize(len.div_ceil(size_of::<u64>()), 0);
        words.shrink_to_fit();
        if let Some(region) = self.region.take() {
            bytemuck::cast_slice_mut(&mut words)[..len].copy_from_slice(&region.bytes()[..len]);
        }
        words
    }

    /// Shares the content without copying it. The memory returns when the last share is dropped.
    pub(crate) fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut copy = self.pool.buffer();
        copy.extend_from_slice(self.as_ref());
        copy
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.memory()[..self.len]
    }
}

impl io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let size = size_of_val(self.storage.as_slice());
        if size > 0 && (size <= ALWAYS_KEPT_BYTES || size / 4 <= self.len) {
            self.pool.0.keep(mem::take(&mut self.storage));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lent_memory_is_copied_only_when_more_follows() {
        static WORDS: [u64; 2] = [u64::MAX, 0];
        let lent = Bytes::from_static(bytemuck::cast_slice(&WORDS));
        let mut buffer = BufferPool::default().buffer();
        buffer.extend_from_lent(lent.clone());
        assert_eq!(buffer.as_ref().as_ptr(), lent.as_ptr());
        buffer.extend_from_lent(lent.slice(..1));
        assert_eq!(buffer.freeze(), [&lent[..], &[255]].concat());
    }

    #[test]
    fn memory_is_reused_only_after_its_last_share_is_dropped() {
        let pool = BufferPool::default();
        let mut first = pool.buffer();
        first.extend_from_slice(&[7; 100]);
        let address = first.as_ref().as_ptr();
        let share = first.freeze().slice(10..20);

        let mut second = pool.buffer();
        assert_ne!(second.grow(100).as_ptr(), address);

        drop(share);
        let mut third = pool.buffer();
        assert_eq!(third.grow_zeroed(50), [0; 50]);
        assert_eq!(third.as_ref().as_ptr(), address);
    }

    fn idle(pool: &BufferPool) -> usize {
        pool.0
            .heap
            .lock()
            .iter()
            .map(|storage| size_of_val(storage.as_slice()))
            .sum()
    }

    #[test]
    fn a_large_buffer_is_freed_once_events_are_small() {
        let pool = BufferPool::default();
        for (bytes, kept) in [
            (1 << 20, 1 << 20),
            (300 << 10, 1 << 20),
            (1 << 10, 0),
            (1 << 10, 1 << 10),
        ] {
            pool.buffer().grow(bytes);
            assert_eq!(idle(&pool), kept);
        }
    }

    #[test]
    fn the_pools_have_one_bound_between_them() {
        let pools: [BufferPool; 3] = Default::default();
        let fill = |pool: &BufferPool| {
            // Zeroed by the system, and so never touched.
            let storage = vec![0; (100 << 20) / size_of::<u64>()];
            pool.0.keep(storage);
            idle(pool) >> 20
        };
        assert_eq!(pools.each_ref().map(fill), [100, 100, 0]);
        let [first, _second, third] = pools;
        drop(first);
        assert_eq!(fill(&third), 100);
    }
}
