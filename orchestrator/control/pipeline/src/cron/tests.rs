use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::Schedule;

const NEW_YORK: &str = "America/New_York";

fn ticks(line: &str, zone: &str, after: Timestamp, count: usize) -> Result<Vec<Timestamp>, String> {
    let schedule = Schedule {
        timezone: zone.to_owned(),
        ..Schedule::new(line)
    };
    Ok(schedule.ticks_after(after)?.take(count).collect())
}

/// All times are UTC, in 2027.
#[track_caller]
fn check(line: &str, zone: &str, after: &str, expected: &[&str]) {
    let time = |text: &str| format!("2027-{text}:00Z").parse::<Timestamp>().unwrap();
    let expected: Vec<_> = expected.iter().map(|text| time(text)).collect();
    assert_eq!(ticks(line, zone, time(after), expected.len()), Ok(expected));
}

#[test]
fn weekdays_count_from_sunday_as_0_or_7() {
    let week = [
        "01-04T09:00",
        "01-05T09:00",
        "01-06T09:00",
        "01-07T09:00",
        "01-08T09:00",
        "01-11T09:00",
    ];
    check("0 9 * * 1-5", "UTC", "01-01T12:00", &week);
    for sunday in ["0 9 * * 0", "0 9 * * 7", "0 9 * * sun"] {
        check(
            sunday,
            "UTC",
            "01-01T12:00",
            &["01-03T09:00", "01-10T09:00"],
        );
    }
    check(
        "0 9 * * SAT-SUN",
        "UTC",
        "01-01T12:00",
        &["01-02T09:00", "01-03T09:00", "01-09T09:00"],
    );
}

#[test]
fn either_day_field_may_match() {
    check(
        "0 0 13 * FRI",
        "UTC",
        "01-01T12:00",
        &["01-08T00:00", "01-13T00:00", "01-15T00:00"],
    );
}

#[test]
fn a_time_that_the_clock_skips_fires_once_when_the_gap_ends() {
    check(
        "30 2 * * *",
        NEW_YORK,
        "03-13T12:00",
        &["03-14T07:00", "03-15T06:30"],
    );
    check(
        "0,30 2,3 * * *",
        NEW_YORK,
        "03-13T12:00",
        &["03-14T07:00", "03-14T07:30", "03-15T06:00"],
    );
}

#[test]
fn a_time_that_the_clock_repeats_fires_once() {
    check(
        "30 1 * * *",
        NEW_YORK,
        "11-06T12:00",
        &["11-07T05:30", "11-08T06:30"],
    );
    check("30 1 * * *", NEW_YORK, "11-07T06:10", &["11-08T06:30"]);
}

#[test]
fn an_interval_keeps_to_real_time_through_a_repeated_hour() {
    let times = [
        "11-07T05:00",
        "11-07T05:30",
        "11-07T06:00",
        "11-07T06:30",
        "11-07T07:00",
    ];
    check("*/30 * * * *", NEW_YORK, "11-07T04:45", &times);
    check("*/30 * * * *", NEW_YORK, "11-07T05:45", &times[2..]);
}

#[test]
fn a_line_that_cannot_work_is_refused_with_the_cause() {
    for (line, zone, cause) in [
        ("0 0 30 2 *", "UTC", "never fire: month `2` has no day `30`"),
        ("0 0 9 * * *", "UTC", "five fields"),
        ("@reboot", "UTC", "`@reboot` names no time"),
        ("60 * * * *", "UTC", "the minute must be from 0 to 59"),
        ("*/0 * * * *", "UTC", "the step in `*/0`"),
        ("5/15 * * * *", "UTC", "write `5-59/15`"),
        ("0 22-2 * * *", "UTC", "runs backwards"),
        ("@daily", "Europe/Pariss", "did you mean `Europe/Paris`?"),
    ] {
        let error = ticks(line, zone, Timestamp::UNIX_EPOCH, 1).unwrap_err();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn the_ends_of_time_are_no_trouble() {
    assert_eq!(ticks("@daily", NEW_YORK, Timestamp::MAX, 1), Ok(vec![]));
    assert_eq!(
        ticks("@daily", NEW_YORK, Timestamp::MIN, 1).unwrap().len(),
        1
    );
}

fn field(first: u32, last: u32) -> impl Strategy<Value = String> {
    let range =
        (first..=last, first..=last).prop_map(|(a, b)| format!("{}-{}", a.min(b), a.max(b)));
    prop_oneof![
        3 => Just("*".to_owned()),
        1 => (2..5u32).prop_map(|step| format!("*/{step}")),
        2 => (first..=last).prop_map(|value| value.to_string()),
        1 => (first..=last, first..=last).prop_map(|(a, b)| format!("{a},{b}")),
        1 => range.clone(),
        1 => (range, 2..5u32).prop_map(|(range, step)| format!("{range}/{step}")),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn ticks_agree_with_croner_around_clock_changes(
        (minute, hour) in (field(0, 59), prop_oneof![field(0, 3), field(0, 23)]),
        (day, month, weekday) in prop_oneof![
            Just(("*".to_owned(), "*".to_owned(), "*".to_owned())),
            (field(1, 28), field(1, 12), field(0, 6)),
        ],
        zone in select(&[NEW_YORK, "Europe/Paris", "Australia/Lord_Howe", "America/Santiago"][..]),
        change in 0..4usize,
        minutes_from_change in -300..90i64,
    ) {
        let line = format!("{minute} {hour} {day} {month} {weekday}");
        let rules = TimeZone::get(zone).unwrap();
        let change = rules.following("2027-01-01T00:00:00Z".parse().unwrap()).nth(change).unwrap().timestamp();
        let after = change + SignedDuration::from_mins(minutes_from_change);
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .dom_and_dow(day.starts_with('*') || weekday.starts_with('*'));
        let oracle = parser.build().parse(&line).unwrap();
        let theirs: Vec<_> = oracle.iter_after(after.to_zoned_datetime(rules)).take(8).map(|time| time.timestamp()).collect();
        prop_assert_eq!(ticks(&line, zone, after, 8).unwrap(), theirs, "{} after {}", line, after);
    }
}
