mod blame;
mod handshake;
mod messages;
mod wire;

use std::{
    sync::{Arc, Condvar, Mutex},
    time::Duration,
};

use millrace_contract::{Channel, Failure, FailureKind};

use crate::{
    Deadlines, Listener, Mesh, Observer, Roster,
    threads::{PATIENT, Unobserved, on_listeners},
};

const MAIN: Channel = Channel::COLLECTIVE;
const SHORT: Duration = Duration::from_millis(400);

fn join(listener: Listener, roster: Roster, deadlines: Deadlines) -> Result<Mesh, Failure> {
    listener.connect(roster, deadlines, Arc::new(Unobserved))
}

fn meshes(size: usize, deadlines: Deadlines) -> Vec<Mesh> {
    on_listeners(size, |listener, roster| {
        join(listener, roster, deadlines).unwrap()
    })
}

/// Checks that `outcome` is the loss of the rank that `message` begins with.
#[track_caller]
fn check_lost<T>(outcome: Result<T, Failure>, message: &str) {
    let failure = outcome.err().expect("a rank is lost");
    assert_eq!(
        (failure.kind, &*failure.message),
        (FailureKind::RankLost, message)
    );
    assert!(message.starts_with(&format!("rank {} ", failure.rank.unwrap())));
}

/// Keeps what it is told of waits.
#[derive(Default)]
struct Watcher {
    notices: Mutex<Vec<Option<usize>>>,
    told: Condvar,
}

impl Watcher {
    fn wait_until_told(&self, rank: usize) {
        let is_untold = |notices: &mut Vec<_>| !notices.contains(&Some(rank));
        let waited =
            self.told
                .wait_timeout_while(self.notices.lock().unwrap(), PATIENT.connect, is_untold);
        assert!(!waited.unwrap().1.timed_out());
    }
}

impl Observer for Watcher {
    fn clock(&self, _: u64) {}

    fn waiting_for(&self, rank: Option<usize>) {
        self.notices.lock().unwrap().push(rank);
        self.told.notify_all();
    }
}
