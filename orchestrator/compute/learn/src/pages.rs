//! Memory on huge pages, where Linux allows it.
//!
//! Trees read rows scattered over gigabytes, and with ordinary pages nearly each one misses the
//! TLB.

const HUGE_PAGE: usize = 2 << 20;
const CACHE_LINE: usize = 64;

/// Zeroed bytes that start on a cache line.
pub(crate) struct Pages {
    bytes: Vec<u8>,
    start: usize,
    len: usize,
}

impl Pages {
    pub(crate) fn zeroed(len: usize) -> Self {
        // A large zeroed allocation is mapped but untouched, so the advice comes before any page
        // exists.
        let mut bytes = vec![0; len + CACHE_LINE];
        advise_huge_pages(&mut bytes);
        let start = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Self { bytes, start, len }
    }
}

/// Makes room for `capacity` items in all.
pub(crate) fn reserve<T>(items: &mut Vec<T>, capacity: usize) {
    if capacity > items.capacity() {
        items.reserve_exact(capacity - items.len());
        advise_huge_pages(items.spare_capacity_mut());
    }
}

/// [`Vec::resize`], with zeros.
pub(crate) fn resize<T: Clone + Default>(items: &mut Vec<T>, len: usize) {
    reserve(items, len);
    items.resize(len, T::default());
}

/// Returns freed memory to the system. glibc keeps all that lies below any live allocation.
pub(crate) fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no preconditions, and leaves live allocations alone.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn advise_huge_pages<T>(items: &mut [T]) {
    let skipped = items.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let bytes = size_of_val(items).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if cfg!(target_os = "linux") && bytes > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies within `items` and starts on a page, and this advice never changes
        // its contents. If the kernel declines, the pages stay small.
        unsafe {
            let start = items.as_mut_ptr().byte_add(skipped);
            libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE);
        }
    }
}

impl std::ops::Deref for Pages {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..self.start + self.len]
    }
}

impl std::ops::DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..self.start + self.len]
    }
}
