//! Which of the machine's GPUs each attempt may see.

use std::collections::BTreeMap;

use millrace_api::Resources;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

const RESOURCE: &str = "gpu";
const MAX_GPUS: u64 = 1024;

pub(crate) struct Gpus {
    /// Names by position, so that an attempt sees its devices in the executor's order.
    free: Mutex<BTreeMap<usize, String>>,
    count: Semaphore,
}

/// Gives them back when dropped, so keep it until the attempt's processes are dead.
pub(crate) struct Loan<'a> {
    devices: BTreeMap<usize, String>,
    from: &'a Gpus,
    _count: SemaphorePermit<'a>,
}

impl Gpus {
    /// `None` for an executor that offers none. `visible` is its own CUDA_VISIBLE_DEVICES.
    pub(crate) fn offered(
        capacity: &Resources,
        visible: Option<&str>,
    ) -> Result<Option<Self>, String> {
        let Some(&count) = capacity.other.get(RESOURCE) else {
            return Ok(None);
        };
        if count > MAX_GPUS {
            return Err(format!("an executor can offer at most {MAX_GPUS} GPUs"));
        }
        let count = count as usize;
        let names: Vec<String> = match visible {
            Some(list) => {
                let names = list.split(',').map(str::trim).filter(|it| !it.is_empty());
                names.take(count).map(Into::into).collect()
            }
            None => (0..count).map(|index| index.to_string()).collect(),
        };
        if names.len() < count {
            return Err(format!(
                "{count} GPUs are offered, but CUDA_VISIBLE_DEVICES names {}",
                names.len()
            ));
        }
        Ok(Some(Self {
            free: Mutex::new(names.into_iter().enumerate().collect()),
            count: Semaphore::new(count),
        }))
    }

    /// The server never gives out more than there are, so this waits only for an attempt that is
    /// being killed.
    pub(crate) async fn lend(&self, needs: &Resources) -> Loan<'_> {
        let wanted = needs.other.get(RESOURCE).copied().unwrap_or(0);
        let wanted = wanted.min(MAX_GPUS) as u32;
        let permits = self.count.acquire_many(wanted).await;
        let mut free = self.free.lock();
        Loan {
            devices: (0..wanted).filter_map(|_| free.pop_first()).collect(),
            from: self,
            _count: permits.expect("it is never closed"),
        }
    }
}

impl Loan<'_> {
    pub(crate) fn names(&self) -> Vec<String> {
        self.devices.values().cloned().collect()
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.from.free.lock().append(&mut self.devices);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpus(count: u64) -> Resources {
        Resources {
            other: [(RESOURCE.to_owned(), count)].into(),
            ..Resources::default()
        }
    }

    #[tokio::test]
    async fn attempts_share_out_the_devices_that_the_executor_itself_may_see() {
        let all = Gpus::offered(&gpus(3), Some("4, GPU-8f6e,7,9"))
            .unwrap()
            .unwrap();
        let (first, second) = (all.lend(&gpus(2)).await, all.lend(&gpus(1)).await);
        assert_eq!(
            [first.names().join(","), second.names().join(",")],
            ["4,GPU-8f6e", "7"]
        );
        assert!(all.lend(&Resources::default()).await.names().is_empty());
        drop(first);
        assert_eq!(all.lend(&gpus(1)).await.names(), ["4"]);

        let refusal = Gpus::offered(&gpus(2), Some("0")).err().unwrap();
        assert_eq!(
            refusal,
            "2 GPUs are offered, but CUDA_VISIBLE_DEVICES names 1"
        );
    }
}
