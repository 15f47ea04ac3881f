//! A gang whose ranks are threads.

use std::{
    collections::VecDeque,
    sync::{
        Condvar, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::{Channel, Collective, Error, Solo};

/// Runs `work` once for each rank, each with two threads of its own, and returns the results in
/// rank order.
pub(crate) fn on_threads<T: Send>(
    size: usize,
    work: impl Fn(&dyn Collective) -> T + Sync,
) -> Vec<T> {
    if size == 1 {
        return vec![work(&Solo)];
    }
    let post = Post {
        inboxes: (0..size).map(|_| VecDeque::new()).collect(),
        gone: vec![false; size],
    };
    let (post, arrival) = (Mutex::new(post), Condvar::new());
    std::thread::scope(|scope| {
        let start = |rank| {
            let (member, work) = (
                Member {
                    rank,
                    size,
                    post: &post,
                    arrival: &arrival,
                    sent: 0.into(),
                },
                &work,
            );
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(2)
                .build()
                .unwrap();
            scope.spawn(move || pool.install(|| work(&member)))
        };
        let ranks: Vec<_> = (0..size).map(start).collect();
        ranks.into_iter().map(|rank| rank.join().unwrap()).collect()
    })
}

struct Post {
    inboxes: Vec<VecDeque<(usize, Channel, Vec<u8>)>>,
    gone: Vec<bool>,
}

struct Member<'a> {
    rank: usize,
    size: usize,
    post: &'a Mutex<Post>,
    arrival: &'a Condvar,
    sent: AtomicU64,
}

impl Member<'_> {
    /// Fails once the sender has ended, or after a long silence, so that a failing test does not
    /// hang.
    fn take(&self, from: Option<usize>, channel: Channel) -> Result<(usize, Vec<u8>), Error> {
        let mut post = self.post.lock().unwrap();
        loop {
            let inbox = &mut post.inboxes[self.rank];
            let place = inbox
                .iter()
                .position(|letter| letter.1 == channel && from.is_none_or(|from| from == letter.0));
            if let Some((sender, _, message)) = place.and_then(|place| inbox.remove(place)) {
                return Ok((sender, message));
            } else if from.is_some_and(|from| post.gone[from]) {
                return Err(Error::Caller("a rank has gone".into()));
            }
            let (woken, wait) = self
                .arrival
                .wait_timeout(post, std::time::Duration::from_secs(60))
                .unwrap();
            if wait.timed_out() {
                return Err(Error::Caller(
                    "no rank has sent anything for a minute".into(),
                ));
            }
            post = woken;
        }
    }
}

impl Collective for Member<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn send(&self, to: usize, channel: Channel, message: Vec<u8>) -> Result<(), Error> {
        self.sent.fetch_add(
            if to == self.rank {
                0
            } else {
                message.len() as u64
            },
            Ordering::Relaxed,
        );
        self.post.lock().unwrap().inboxes[to].push_back((self.rank, channel, message));
        self.arrival.notify_all();
        Ok(())
    }

    fn receive(&self, from: usize, channel: Channel) -> Result<Vec<u8>, Error> {
        Ok(self.take(Some(from), channel)?.1)
    }

    fn receive_any(&self, channel: Channel) -> Result<(usize, Vec<u8>), Error> {
        self.take(None, channel)
    }

    fn bytes_sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.post.lock().unwrap().gone[self.rank] = true;
        self.arrival.notify_all();
    }
}
