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
pub(crate) struct Named {
    pub id: i32,
    pub name: String,
}

/// One round of questions. There is one at a time, since they share the mailboxes.
pub(crate) struct Round {
    questions: Vec<(Question, Option<Stack>)>,
    _turn: MutexGuard<'static, ()>,
}

enum Question {
    Native(&'static Mailbox),
    Guest(Arc<Guest>),
}

/// Every thread of this process but the caller's, oldest first.
pub(crate) fn others() -> Vec<Named> {
    let entries = fs::read_dir("/proc/self/task")
        .into_iter()
        .flatten()
        .flatten();
    let named = entries.filter_map(|entry| {
        let name = fs::read_to_string(entry.path().join("comm"))
            .ok()?
            .trim_end()
            .to_owned();
        Some(Named {
            id: entry.file_name().to_str()?.parse().ok()?,
            name,
        })
    });
    let own = native::this_thread();
    named
        .filter(|thread| thread.id != own)
        .take(MAX_THREADS)
        .collect()
}

impl Round {
    pub(crate) fn ask(threads: &[Named]) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        // The sampler comes straight back for another turn. This makes it wait behind a dump.
        static NEXT: Mutex<()> = Mutex::new(());
        let next = lock(&NEXT);
        let turn = lock(&TURN);
        drop(next);
        let ask = |(thread, mailbox): (&Named, &'static Mailbox)| match Guest::ask(thread.id) {
            Some(guest) => (Question::Guest(guest), None),
            None => {
                mailbox.ask(thread.id);
                (Question::Native(mailbox), None)
            }
        };
        Self {
            questions: threads.iter().zip(&MAILBOXES).map(ask).collect(),
            _turn: turn,
        }
    }

    /// Takes in the answers so far, and says whether that is all of them.
    pub(crate) fn is_answered(&mut self) -> bool {
        for (question, answer) in self
            .questions
            .iter_mut()
            .filter(|(_, answer)| answer.is_none())
        {
            *answer = match question {
                Question::Native(mailbox) => mailbox.take().map(|native| Stack {
                    native,
                    ..Stack::default()
                }),
                Question::Guest(guest) => guest.take(),
            };
        }
        self.questions.iter().all(|(_, answer)| answer.is_some())
    }

    /// For each thread, its stack. One that is in a plugin and has not answered has no frames.
    pub(crate) fn finish(mut self) -> Vec<Option<Stack>> {
        self.is_answered();
        let settle = |(question, answer): (Question, Option<Stack>)| match question {
            Question::Native(mailbox) => {
                mailbox.withdraw();
                answer
            }
            Question::Guest(_) => answer.or_else(|| {
                Some(Stack {
                    guest: Some(Vec::new()),
                    ..Stack::default()
                })
            }),
        };
        self.questions.drain(..).map(settle).collect()
    }
}
