use std::{collections::BTreeMap, time::Duration};

/// What takes less time than this gets no profile.
pub(crate) const SHORTEST: Duration = Duration::from_millis(50);

/// Once a profile's text is this long, the time of further stacks goes to their outermost frame.
const MAX_BYTES: usize = 4 << 20;
const MAX_FRAME_BYTES: usize = 200;

/// Time by stack. It is stored and sent as folded text: on each line, frames from the outermost in
/// with `;` between them, a space, and microseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub(crate) stacks: BTreeMap<String, u64>,
    bytes: usize,
}

impl Profile {
    /// Reads folded text, passing over lines that are not.
    pub fn parse(folded: &str) -> Self {
        let mut profile = Self::default();
        for (stack, time) in folded.lines().filter_map(|line| line.rsplit_once(' ')) {
            if let Ok(time) = time.parse() {
                let frames: Vec<&str> = stack.split(';').collect();
                profile.add_time(&frames, Duration::from_micros(time));
            }
        }
        profile
    }

    /// The profile of something that could not be sampled, unless it was too short to have one.
    pub fn of_wait(frame: &str, time: Duration) -> Option<Self> {
        (time >= SHORTEST).then(|| Self::parse(&format!("{frame} {}", time.as_micros())))
    }

    pub fn folded(&self) -> String {
        self.stacks
            .iter()
            .map(|(stack, time)| format!("{stack} {time}\n"))
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    /// Adds to one stack, whose outermost frame comes first.
    pub fn add_time(&mut self, frames: &[impl AsRef<str>], time: Duration) {
        let time = u64::try_from(time.as_micros()).unwrap_or(u64::MAX);
        if frames.is_empty() || time == 0 {
            return;
        }
        let frames: Vec<String> = frames.iter().map(|frame| clean(frame.as_ref())).collect();
        let mut stack = frames.join(";");
        if !self.stacks.contains_key(&stack) {
            self.bytes += stack.len();
            if self.bytes > MAX_BYTES {
                stack = format!("{};[other]", frames[0]);
            }
        }
        let total = self.stacks.entry(stack).or_default();
        *total = total.saturating_add(time);
    }

    /// Adds all of `other`, beneath the frames of `prefix`, such as a step's name.
    pub fn add(&mut self, prefix: &[&str], other: &Self) {
        for (stack, time) in &other.stacks {
            let frames: Vec<&str> = prefix.iter().copied().chain(stack.split(';')).collect();
            self.add_time(&frames, Duration::from_micros(*time));
        }
    }

    /// The time of the stacks that have a frame whose name contains `part`.
    #[cfg(test)]
    pub(crate) fn time_in(&self, part: &str) -> Duration {
        let matching = self.stacks.iter().filter(|(stack, _)| stack.contains(part));
        Duration::from_micros(matching.fold(0, |total, (_, time)| total.saturating_add(*time)))
    }
}

/// A plugin chooses its functions' names, so they may hold anything.
fn clean(frame: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, ';' | '\u{fffe}' | '\u{ffff}');
    frame[..frame.floor_char_boundary(MAX_FRAME_BYTES)].replace(is_unfit, "_")
}
