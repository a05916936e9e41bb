//! POSIX shared memory objects, named so that their owner's death can be seen.

use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::{fs, io};

use memmap2::MmapMut;
use rustix::fs::{FallocateFlags, Mode, fallocate};
use rustix::io::Errno;
use rustix::process::{Pid, getuid, test_kill_process};
use rustix::shm;

/// A process id means something only within its namespace, and containers can share `/dev/shm`.
static PREFIX: LazyLock<String> = LazyLock::new(|| {
    let namespace =
        fs::metadata("/proc/self/ns/pid").map_or_else(|_| fastrand::u64(..), |ns| ns.ino());
    format!("sonic-{}-{namespace}-", getuid().as_raw())
});

pub(crate) struct Segment {
    pub(super) name: String,
    pub(super) map: MmapMut,
}

/// The segment's entry in `/dev/shm`, which is removed when this is dropped.
pub(crate) struct File(String);

impl Segment {
    /// `owner` tells apart the segments of one process.
    pub(crate) fn create(owner: u32, size: usize) -> io::Result<(Self, File)> {
        let name = format!("{}{:016x}", stem(owner), fastrand::u64(..));
        let flags = shm::OFlags::CREATE | shm::OFlags::EXCL | shm::OFlags::RDWR;
        let descriptor = shm::open(&name, flags, Mode::RUSR | Mode::WUSR)?;
        let file = File(name.clone());
        // With pages reserved, a full `/dev/shm` is an error here and not a SIGBUS later.
        fallocate(&descriptor, FallocateFlags::empty(), 0, size as u64)?;
        #[expect(unsafe_code)]
        // SAFETY: the object is new and private to this user. The only other process to map it is
        // the server, which never resizes it, and writes to it only while a request that names it is
        // out. Meanwhile we read it only if it holds the input of a model that writes to none. After
        // a request that was not answered, we never write to it again.
        let map = unsafe { MmapMut::map_mut(&descriptor)? };
        Ok((Self { name, map }, file))
    }
}

impl Drop for File {
    fn drop(&mut self) {
        _ = shm::unlink(&self.0);
    }
}

fn stem(owner: u32) -> String {
    format!("{}{}-{owner}-", *PREFIX, std::process::id())
}

/// Whether this process made the segment for `owner`.
pub(crate) fn is_of(owner: u32, name: &str) -> bool {
    name.starts_with(&stem(owner))
}

/// Whether a client of this user made the segment, and has since died.
pub(crate) fn is_orphan(name: &str) -> bool {
    let pid = name
        .strip_prefix(&*PREFIX)
        .and_then(|rest| rest.split_once('-'));
    let pid = pid.and_then(|(pid, _)| Pid::from_raw(pid.parse().ok()?));
    pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
}

/// A file exists only until its server has mapped it. This clears up after a kill in that moment.
pub(crate) fn remove_orphan_files() {
    let entries = fs::read_dir("/dev/shm").into_iter().flatten().flatten();
    for name in entries.filter_map(|entry| entry.file_name().into_string().ok()) {
        if is_orphan(&name) {
            drop(File(name));
        }
    }
}
