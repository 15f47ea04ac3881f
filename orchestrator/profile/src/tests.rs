use std::{
    hint::black_box,
    sync::{Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use crate::{Profile, Recording, dump, lock, on_request, plain_name};

/// Under `cargo test`, tests share a process, and that has one recording at a time.
static ALONE: Mutex<()> = Mutex::new(());

#[inline(never)]
fn spin(time: Duration) {
    let began = Instant::now();
    while black_box(began.elapsed()) < time {}
}

#[inline(never)]
fn doze(time: Duration) {
    thread::sleep(time);
    black_box(());
}

#[inline(never)]
fn take_a_lock_twice() {
    let mutex = Mutex::new(());
    let _held = mutex.lock();
    drop(black_box(&mutex).lock());
}

#[test]
fn working_and_sleeping_both_count() {
    let _alone = lock(&ALONE);
    let recording = Recording::start();
    spin(Duration::from_millis(150));
    doze(Duration::from_millis(450));
    let profile = recording.finish().unwrap();
    let (working, sleeping) = (
        profile.time_in("tests::spin"),
        profile.time_in("tests::doze;[sleeping]"),
    );
    assert!(
        Duration::ZERO < working && working < sleeping,
        "{}",
        profile.folded()
    );
}

#[test]
fn a_short_recording_gives_nothing() {
    let _alone = lock(&ALONE);
    // A busy machine may hold up any one of them.
    assert!((0..10).any(|_| Recording::start().finish().is_none()));
}

#[test]
fn a_dump_names_the_function_that_is_deadlocked_and_a_signal_asks_for_one() {
    let _alone = lock(&ALONE);
    thread::Builder::new()
        .name("stuck".to_owned())
        .spawn(take_a_lock_twice)
        .unwrap();
    let expected =
        "thread stuck:\n  [waiting for a lock]\n  millrace_profile::tests::take_a_lock_twice\n";
    assert!((0..1000).any(|_| dump().contains(expected)), "{}", dump());

    let (send, receive) = mpsc::channel();
    on_request(move |dump| send.send(dump).unwrap()).unwrap();
    // SAFETY: the signal has a handler.
    unsafe { libc::raise(libc::SIGUSR1) };
    assert!(receive.recv().unwrap().contains(expected));
}

#[test]
fn names_lose_their_generics_traits_and_closures() {
    let mangle = |parts: &[&str]| {
        format!(
            "_ZN{}17h0123456789abcdefE",
            parts
                .iter()
                .map(|part| format!("{}{part}", part.len()))
                .collect::<String>()
        )
    };
    assert_eq!(
        plain_name(&mangle(&[
            "a",
            "B$LT$T$GT$",
            "run",
            "_$u7b$$u7b$closure$u7d$$u7d$"
        ])),
        "a::B::run"
    );
    assert_eq!(
        plain_name(&mangle(&[
            "_$LT$a..B$LT$T$GT$$u20$as$u20$c..D$LT$U$GT$$GT$",
            "run"
        ])),
        "a::B::run"
    );
    assert_eq!(plain_name("memcpy"), "memcpy");
}

#[test]
fn profiles_merge_and_survive_as_text() {
    let mut run = Profile::default();
    run.add_time(&["train", "[queued]"], Duration::from_millis(2));
    run.add(
        &["train"],
        &Profile::parse("fit;sum 10\nnot a stack\nfit;sum 5\n"),
    );
    run.add_time(&["odd;name\n"], Duration::from_micros(1));
    assert_eq!(
        run.folded(),
        "odd_name_ 1\ntrain;[queued] 2000\ntrain;fit;sum 15\n"
    );
    assert_eq!(Profile::parse(&run.folded()), run);
}

#[test]
fn a_flame_graph_nests_its_frames_and_keeps_names_as_text() {
    let svg = Profile::parse("a;b 250000\na b 500000\na;</text><script> 250000\n").svg("x < y");
    assert!(
        svg.contains(r#"<title>a: 0.500 s, 50.0%</title><rect x="0.00" y="74" width="600.00""#),
        "{svg}"
    );
    assert!(
        svg.contains(r#"<title>b: 0.250 s, 25.0%</title><rect x="300.00" y="92" width="300.00""#)
    );
    assert_eq!(
        (svg.matches("<script>").count(), svg.contains("x &lt; y")),
        (1, true)
    );
    assert!(Profile::default().svg("empty").ends_with("</svg>\n"));
}
