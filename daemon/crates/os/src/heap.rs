//! Gives unused memory back to the system.

/// The allocator of glibc keeps what is freed, so a daemon would stay at the size of its busiest hour.
pub fn trim_heap() {
    // SAFETY: any thread may call this at any time, and it touches only free memory.
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
