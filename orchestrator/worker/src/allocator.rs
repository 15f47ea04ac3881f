//! How much freed memory a worker keeps. Only glibc's allocator can be told.

/// A step frees a block's buffers and at once asks for as many again. By default many of them go
/// back to the kernel in between, and then cost a fault for each page.
pub(crate) fn keep_free_memory() {
    // SAFETY: `mallopt` has no preconditions.
    #[cfg(target_env = "gnu")]
    unsafe {
        // These two are as high as glibc would raise them by itself.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
        libc::mallopt(libc::M_TOP_PAD, 16 << 20);
    }
}

/// A warm worker should not sit on the memory of its last step.
pub(crate) fn release_free_memory() {
    // SAFETY: `malloc_trim` has no preconditions.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}
