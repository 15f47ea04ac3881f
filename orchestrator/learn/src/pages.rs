/// Zeroed bytes that start on a cache line and, on Linux, lie on huge pages.
///
/// A histogram reads rows scattered over gigabytes, and with ordinary pages nearly each one misses the TLB.
pub(crate) struct Pages {
    bytes: Vec<u8>,
    start: usize,
    len: usize,
}

const HUGE_PAGE: usize = 2 << 20;
const CACHE_LINE: usize = 64;

impl Pages {
    pub(crate) fn zeroed(len: usize) -> Self {
        let alignment = if len >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        // A large zeroed allocation is mapped but untouched, so the advice comes before any page exists.
        let mut bytes = vec![0; len + alignment];
        let start = bytes.as_ptr().addr().next_multiple_of(alignment) - bytes.as_ptr().addr();
        if alignment == HUGE_PAGE {
            advise_huge_pages(&mut bytes[start..start + len]);
        }
        Self { bytes, start, len }
    }
}

#[cfg(target_os = "linux")]
fn advise_huge_pages(bytes: &mut [u8]) {
    // SAFETY: the range is ours and starts on a page, and this advice never changes its contents. If the
    // kernel declines, the pages stay small.
    unsafe { libc::madvise(bytes.as_mut_ptr().cast(), bytes.len(), libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: &mut [u8]) {}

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
