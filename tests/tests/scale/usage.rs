//! What this process holds.

use std::alloc::System;
use std::fs;
use std::time::Duration;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Exact, so that a short run shows a leak that resident memory would hide.
    pub heap_bytes: usize,
    pub resident_kb: usize,
    pub threads: usize,
    pub tasks: usize,
    pub descriptors: usize,
}

impl Usage {
    /// Once the last threads and tasks have had time to end.
    pub async fn at_rest() -> Self {
        let mut usage = Self::now();
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let earlier = std::mem::replace(&mut usage, Self::now());
            if usage.heap_bytes >= earlier.heap_bytes && usage.threads >= earlier.threads {
                return usage;
            }
        }
    }

    fn now() -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let figure = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.trim_end_matches("kB").trim().parse().unwrap()
        };
        let (resident_kb, threads) = (figure("VmRSS:"), figure("Threads:"));
        drop(status);
        let descriptors = fs::read_dir("/proc/self/fd").unwrap().count();
        let heap = HEAP.stats();
        let heap_bytes = heap.bytes_allocated.saturating_sub(heap.bytes_deallocated);
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        Self { heap_bytes, resident_kb, threads, tasks, descriptors }
    }
}
