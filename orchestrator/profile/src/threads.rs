//! Asking many threads at once, and gathering their answers later.

use std::{
    fs,
    sync::{Arc, Mutex, MutexGuard},
};

use crate::{
    frames::Stack,
    guest::Guest,
    lock,
    native::{self, MAILBOXES, MAX_THREADS, Mailbox},
};

#[derive(Clone)]
pub(crate) struct ThreadName {
    pub id: i32,
    pub name: String,
}

/// A question to each of many threads. There is one at a time, since they share the mailboxes.
pub(crate) struct Survey {
    questions: Vec<(Question, Option<Stack>)>,
    _mailboxes: MutexGuard<'static, ()>,
}

enum Question {
    Native(&'static Mailbox),
    Guest(Arc<Guest>),
}

/// Every thread of this process but the caller's, oldest first.
pub(crate) fn others() -> Vec<ThreadName> {
    let own = native::this_thread();
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten();
    let threads = entries.filter_map(|entry| {
        let entry = entry.ok()?;
        let id = entry.file_name().to_str()?.parse().ok()?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        let name = name.trim_end().to_owned();
        (id != own).then_some(ThreadName { id, name })
    });
    threads.take(MAX_THREADS).collect()
}

impl Survey {
    pub(crate) fn ask(threads: &[ThreadName]) -> Self {
        static IN_USE: Mutex<()> = Mutex::new(());
        // The sampler comes straight back for another survey. This makes it wait behind a dump.
        static NEXT: Mutex<()> = Mutex::new(());
        let next = lock(&NEXT);
        let mut survey = Self {
            questions: Vec::new(),
            _mailboxes: lock(&IN_USE),
        };
        drop(next);
        for (thread, mailbox) in threads.iter().zip(&MAILBOXES) {
            if let Some(guest) = Guest::ask(thread.id) {
                survey.questions.push((Question::Guest(guest), None));
            } else {
                mailbox.ask(thread.id);
                survey.questions.push((Question::Native(mailbox), None));
            }
        }
        survey
    }

    /// Takes in the answers so far, and says whether that is all of them.
    pub(crate) fn is_answered(&mut self) -> bool {
        for (question, answer) in &mut self.questions {
            if answer.is_none() {
                *answer = question.take_answer();
            }
        }
        self.questions.iter().all(|(_, answer)| answer.is_some())
    }

    /// For each thread, its stack. One that is in a plugin and has not answered has no frames.
    pub(crate) fn finish(mut self) -> Vec<Option<Stack>> {
        self.is_answered();
        let mut stacks = Vec::new();
        for (question, mut answer) in self.questions.drain(..) {
            match question {
                Question::Native(mailbox) => mailbox.withdraw(),
                Question::Guest(_) => {
                    answer.get_or_insert_default().guest.get_or_insert_default();
                }
            }
            stacks.push(answer);
        }
        stacks
    }
}

impl Question {
    fn take_answer(&self) -> Option<Stack> {
        match self {
            Self::Native(mailbox) => Some(Stack {
                native: mailbox.take()?,
                ..Stack::default()
            }),
            Self::Guest(guest) => guest.take(),
        }
    }
}
