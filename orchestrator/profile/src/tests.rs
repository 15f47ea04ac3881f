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
    let svg = Profile::parse("a;b 250000\na 7 500000\na;</text><script> 250000\n").svg("x < y");
    for frame in [
        r#"<title>a 7 (500,000 µs, 50.00%)</title><rect x="0.0000%" y="92" width="50.0000%""#,
        r#"<title>a (500,000 µs, 50.00%)</title><rect x="50.0000%" y="92" width="50.0000%""#,
        r#"<title>b (250,000 µs, 25.00%)</title><rect x="75.0000%" y="108" width="25.0000%""#,
        "<title>&lt;/text&gt;&lt;script&gt; (250,000 µs",
        ">x &lt; y<",
    ] {
        assert!(svg.contains(frame), "{frame} is not in {svg}");
    }
    assert_eq!(svg.matches("<script").count(), 1);
}

#[test]
fn a_flame_graph_can_be_drawn_of_no_time_and_of_too_much() {
    for folded in [String::new(), format!("a {0}\nb {0}\n", u64::MAX)] {
        let svg = Profile::parse(&folded).svg("title");
        assert!(svg.contains("<title>all (") && svg.ends_with("</svg>"));
    }
}
