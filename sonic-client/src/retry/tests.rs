use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use tokio::time::advance;

use super::decide::{History, decide};
use super::{Next, Occasion, Record, Rules, Verdict, backoff, verdict};
use crate::Settings;
use crate::failure::{Code, Failure, Fault, Pushback, Reach};

const FAULTS: [(&str, Fault); 22] = [
    ("Disconnected", Fault::Disconnected),
    ("Timed out", Fault::TimedOut),
    ("Unavailable", Fault::Unavailable),
    ("Overloaded", Fault::Overloaded),
    ("No slot", Fault::NoSlot),
    ("Refusal", Fault::ModelFailed),
    ("Bad reply", Fault::BadReply),
    ("Request too large", Fault::RequestTooLarge),
    ("Reply too large", Fault::ReplyTooLarge),
    ("Not JSON", Fault::Inexpressible),
    ("Not found", Fault::ModelNotFound),
    ("Mismatch", Fault::Mismatch),
    ("Denied", Fault::Denied),
    ("Unsupported", Fault::Unsupported),
    ("No route", Fault::NoRoute),
    ("Stale token", Fault::StaleSecret),
    ("Stale version", Fault::StaleVersion),
    ("Past the deadline", Fault::PastDeadline),
    ("Call denied", Fault::CallDenied),
    ("Unknown sequence", Fault::UnknownSequence),
    ("Lost region", Fault::Region),
    ("No server", Fault::NoServer),
];

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn default_rules() -> Rules {
    Rules::new(&Settings::new())
}

/// The rows of the manual's table that has this header.
fn table(header: &str) -> Vec<Vec<String>> {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/failures.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let rows = manual.lines().skip_while(|&line| line != header).skip(2);
    rows.take_while(|line| line.starts_with('|'))
        .map(|row| {
            row.split('|')
                .skip(1)
                .map(|cell| cell.trim().to_owned())
                .collect()
        })
        .collect()
}

fn fault_named(name: &str) -> Fault {
    FAULTS.iter().find(|(own, _)| *own == name).expect(name).1
}

/// What the words of a row's first two cells stand for.
fn situation(name: &str, when: &str) -> (Failure, History, Rules) {
    let (mut failure, mut rules) = (Failure::new(fault_named(name), ""), default_rules());
    let mut history = History {
        tries: 1,
        bad_replies: 1,
        others_hopeless: true,
        ..History::default()
    };
    for condition in when.split(", ").filter(|words| !words.is_empty()) {
        let digits: String = condition.chars().filter(char::is_ascii_digit).collect();
        let count = digits.parse().unwrap_or(0);
        match condition {
            "undelivered" => failure.reach = Reach::Undelivered,
            "refused" => failure.reach = Reach::Refused,
            "not repeatable" => rules.repeatable = false,
            "a later step" => (rules.repeatable, rules.bound) = (false, true),
            "told not to retry" => failure.pushback = Some(Pushback::Never),
            "with pushback" => history.held_for = seconds(44),
            "with pushback past the window" => history.held_for = seconds(45),
            "past the window" => history.failing_for = seconds(45),
            "with tries left" => rules.allowed_tries = Some(2),
            "on the last try" => rules.allowed_tries = Some(1),
            "with several entries" => history.divisible = true,
            "another server may return" => history.others_hopeless = false,
            "another server is untried" => {
                (history.untried_server, history.others_hopeless) = (true, false);
            }
            "past `timeout`" => history.failing_for = seconds(60),
            "`RESOURCE_EXHAUSTED`" => failure.code = Some(Code::ResourceExhausted),
            "with `reject_oversized`" => rules.reject_oversized = true,
            _ if condition.ends_with(" resends") => history.redeliveries = count,
            _ if condition.ends_with(" time") => {
                (history.tries, history.bad_replies) = (count, count as usize);
            }
            _ => panic!("the manual has the unknown condition {condition:?}"),
        }
    }
    (failure, history, rules)
}

#[test]
fn the_decisions_are_those_of_the_manuals_table() {
    let mut covered = BTreeSet::new();
    for row in table("| Failure | When | The call | The server |") {
        let (failure, history, rules) = situation(&row[0], &row[1]);
        let action = decide(&failure, &history, &rules, 0.5);
        let call = match action.call {
            Next::Redeliver => "resends",
            Next::Retry(Duration::ZERO) => "retries",
            Next::Retry(_) => "pauses",
            Next::Split => "splits",
            Next::Experiment => "experiments",
            Next::Reject => "rejects the event",
            Next::GiveUp => "fails",
        };
        let server = match action.server {
            Verdict::Keep => "stays",
            Verdict::Relieve => "gets less work",
            Verdict::Examine => "is probed",
            Verdict::Reconnect => "is reconnected",
            Verdict::Eject => "is ejected",
            Verdict::SetAside => "is set aside",
        };
        assert_eq!([call, server], row[2..4], "{row:?}");
        covered.insert(row[0].clone());
    }
    assert_eq!(covered.len(), FAULTS.len());
}

#[test]
fn the_causes_are_those_of_the_manuals_table() {
    let rows = table("| Failure | Is | `Cause` |");
    assert_eq!(rows.len(), FAULTS.len());
    for row in rows.iter().filter(|row| row[0] != "No server") {
        let cause = format!("`{:?}`", fault_named(&row[0]).cause());
        assert!(row[2].starts_with(&cause), "{row:?}");
    }
}

#[test]
fn in_any_situation_no_status_rejects_an_event_and_a_step_never_runs_twice() {
    let conditions = [
        "undelivered",
        "not repeatable",
        "told not to retry",
        "past the window",
        "on the last try",
        "with several entries",
        "another server is untried",
        "after 3 resends",
        "the 5th time",
        "with `reject_oversized`",
    ];
    for (name, fault) in FAULTS {
        for chosen in 0..1_u32 << conditions.len() {
            let when = (0..)
                .zip(conditions)
                .filter(|(bit, _)| chosen >> bit & 1 == 1);
            let when = when.map(|(_, words)| words).collect::<Vec<_>>().join(", ");
            let (failure, history, rules) = situation(name, &when);
            let step = decide(&failure, &history, &rules, 0.5).call;

            assert_ne!(step, Next::Reject, "{name}: {when}");
            let is_a_try = matches!(step, Next::Retry(_) | Next::Split | Next::Experiment)
                && fault != Fault::NoSlot;
            assert!(!is_a_try || rules.allowed_tries.is_none(), "{name}: {when}");
            let is_unsafe = !rules.repeatable && failure.reach == Reach::MayHaveRun;
            assert!(step == Next::GiveUp || !is_unsafe, "{name}: {when}");
        }
    }
}

#[test]
fn a_check_or_a_probe_is_judged_by_what_the_server_has_done_before() {
    use Verdict::{Eject, Keep, Relieve, SetAside};
    let occasions = [
        Occasion::Joining,
        Occasion::Rejoining,
        Occasion::Probe {
            on_probation: false,
        },
        Occasion::Probe { on_probation: true },
    ];
    for (fault, reach, expected) in [
        (
            Fault::ModelNotFound,
            Reach::Refused,
            [SetAside, Eject, Eject, Eject],
        ),
        (
            Fault::Denied,
            Reach::Undelivered,
            [SetAside, Eject, SetAside, SetAside],
        ),
        (Fault::Denied, Reach::Refused, [SetAside; 4]),
        (Fault::ModelFailed, Reach::MayHaveRun, [Eject; 4]),
        (
            Fault::Overloaded,
            Reach::Refused,
            [Eject, Eject, Relieve, Eject],
        ),
        (
            Fault::NoRoute,
            Reach::Refused,
            [SetAside, Eject, Eject, Eject],
        ),
        (
            Fault::CallDenied,
            Reach::Refused,
            [Eject, Eject, Keep, Eject],
        ),
    ] {
        let failure = Failure::new(fault, "").reached(reach);
        let verdicts = occasions.map(|occasion| verdict(&failure, occasion));
        assert_eq!(verdicts, expected, "{fault:?}");
    }
}

#[test]
fn backoff_doubles_to_its_cap_and_jitters_down_to_half() {
    let longest = [1, 2, 3, 4, 8, u32::MAX].map(|failures| backoff(failures, seconds(2), 1.0));
    assert_eq!(
        longest.map(|pause| pause.as_millis()),
        [0, 50, 100, 200, 2000, 2000]
    );
    assert_eq!(backoff(20, seconds(2), 0.0), seconds(1));
}

/// One try on server `a` or `b`, of which the other is out of use.
fn fail(record: &mut Record, server: &str, failure: &Failure, on_wire: Duration) -> Next {
    let other = if server == "a" { "b" } else { "a" };
    let attempt = failure.at(server, on_wire);
    record.start_try();
    (record.failed(failure, attempt, &[(other.to_owned(), false)], false)).call
}

fn gives_up(record: &mut Record, server: &str, fault: Fault, on_wire: Duration) -> bool {
    fail(record, server, &Failure::new(fault, ""), on_wire) == Next::GiveUp
}

#[tokio::test(start_paused = true)]
async fn by_default_an_outage_of_44_seconds_is_ridden_out_but_not_one_of_45() {
    let mut record = Record::new(default_rules());
    for second in 0..=45 {
        let ended = gives_up(&mut record, "a", Fault::Disconnected, Duration::ZERO);
        assert_eq!(ended, second == 45);
        advance(seconds(1)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn each_server_may_stall_once_without_using_up_the_window() {
    let mut record = Record::new(default_rules());
    assert!(!gives_up(
        &mut record,
        "a",
        Fault::Disconnected,
        Duration::ZERO
    ));
    for expected in [false, true] {
        advance(seconds(60)).await;
        assert_eq!(
            gives_up(&mut record, "b", Fault::TimedOut, seconds(60)),
            expected
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_pushback_is_waited_out_whatever_fails_next() {
    let mut record = Record::new(default_rules());
    let mut failure = Failure::new(Fault::Unavailable, "");
    failure.pushback = Some(Pushback::After(seconds(10)));
    assert_eq!(
        fail(&mut record, "a", &failure, Duration::ZERO),
        Next::Retry(seconds(10))
    );
    advance(seconds(4)).await;
    failure.pushback = None;
    assert_eq!(
        fail(&mut record, "b", &failure, Duration::ZERO),
        Next::Retry(seconds(6))
    );
}

#[test]
fn a_lasting_failure_ends_the_call_only_once_every_server_has_one() {
    let mut record = Record::new(default_rules());
    for (server, fault, ends) in [
        ("a", Fault::Mismatch, false),
        ("a", Fault::Mismatch, false),
        ("b", Fault::Disconnected, false),
        ("b", Fault::Denied, true),
    ] {
        assert_eq!(gives_up(&mut record, server, fault, Duration::ZERO), ends);
    }
}
