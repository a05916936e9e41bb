//! Short jobs on made-up servers and a paused clock, each of which follows from its seed.

mod job;
mod servers;

use std::cell::Cell;

use futures_util::future::try_join_all;

use self::job::{Job, Loss};
use self::servers::{Pod, Request, Server};
use super::experiment::{Evidence, Experiment, Finding, Question};

const EVENTS: usize = 6;

fn random_event(may_be_bad: bool) -> Request {
    let is_bad = || may_be_bad && fastrand::u8(..8) == 0;
    Request {
        entries: fastrand::choice([1, 1, 2, 5]).unwrap(),
        length: if is_bad() { 0 } else { fastrand::u32(1..12) },
        has_bad_values: is_bad(),
    }
}

async fn simulate(jobs: u64) {
    let (rejected, mut stopped, mut requests) = (&Cell::new(0), 0, 0);
    for seed in 0..jobs {
        fastrand::seed(seed);
        let job = &Job::new((0..fastrand::usize(1..=3)).map(Server::random).collect());
        let events = [seed % 2 == 0; EVENTS].map(random_event);
        let ends = events.map(|event| async move {
            match job.run(event).await {
                Err(Loss::JobStops) => return Err(()),
                Err(Loss::Rejected) => {
                    assert!(
                        event.is_bad(),
                        "seed {seed}: {event:?} on {:?}",
                        job.servers
                    );
                    rejected.update(|count| count + 1);
                }
                Ok(()) => assert!(!event.is_bad(), "seed {seed}"),
            }
            Ok(())
        });
        if try_join_all(ends).await.is_err() {
            let has_a_sound_server = job.servers.iter().any(|own| own.pods == [Pod::Healthy]);
            let has_a_good_event = events.iter().any(|event| !event.is_bad());
            assert!(
                !(has_a_sound_server && has_a_good_event),
                "seed {seed}: {:?}",
                job.servers
            );
            stopped += 1;
        }
        requests += job.requests.get();
    }
    let rejected = rejected.get();
    println!(
        "{jobs} jobs, {requests} requests, {rejected} bad events rejected, {stopped} jobs stopped"
    );
    // Stopping every job would reject no good event either.
    assert!(rejected > jobs / 2 && stopped < jobs / 5);
}

#[tokio::test(start_paused = true)]
async fn no_good_event_is_rejected_in_a_thousand_jobs() {
    simulate(1000).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn no_good_event_is_rejected_in_a_hundred_thousand_jobs() {
    simulate(100_000).await;
}

/// One in a billion cannot be seen, so the bound is tried with less proof.
#[tokio::test(start_paused = true)]
async fn each_toss_halves_the_chance_of_rejecting_a_good_event() {
    const EXPERIMENTS: u32 = 2000;
    let broken = Pod::Flaky(100);
    fastrand::seed(1);
    for pods in [
        vec![Pod::Flaky(50)],
        vec![Pod::Flaky(70)],
        vec![broken, broken, Pod::Healthy],
    ] {
        for proof in [2, 4, 6] {
            let mut mistakes = 0;
            for _ in 0..EXPERIMENTS {
                let job = Job::new(vec![Server::new(0, pods.clone())]);
                let mut experiment = Experiment {
                    subject: &mut job.suspect(random_event(false)),
                    question: Question {
                        is_new: true,
                        suspects_values: true,
                        blames_size: false,
                        proof,
                        tries_left: u32::MAX,
                    },
                    evidence: Evidence::default(),
                    refusals: Vec::new(),
                };
                mistakes += u32::from(matches!(experiment.run().await, Ok(Finding::BadEvent)));
            }
            let most = (2 * EXPERIMENTS) >> proof;
            assert!(
                (1..=most).contains(&mistakes),
                "{mistakes} with {proof} on {pods:?}"
            );
        }
    }
}
