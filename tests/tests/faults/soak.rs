//! Eight processes at a time on one store. `RSTORE_TEST_SOAK` gives the seconds.

use std::time::{Duration, Instant};

use rstore_tests::Site;

use crate::{FROM, site_with_cache};

const WORDS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

fn work(site: &Site, me: u64, until: Instant) -> usize {
    let mut random = fastrand::Rng::with_seed(me);
    let mut done = 0;
    while Instant::now() < until || done < 10 {
        let word = random.choice(WORDS).unwrap();
        let (shared, own) = (format!("shared{}", random.u8(..2)), format!("own{me}"));
        let script = match random.u8(..9) {
            0 | 1 => format!(
                "mkdir -p {own}; cd {own}; rstore build ..#app --set word={word}; test $(result/bin/app) = {word}"
            ),
            2 => format!("rstore pull $(cat {word}.name) {FROM}"),
            3 => format!("rstore profile install .#app --set word={word} -p {shared}"),
            4 => format!(
                "rstore profile install .#app --set word={word} -p {own} {FROM}; test $(rstore run -p {own} app) = {word}"
            ),
            // There may be nothing to go back to.
            5 => format!("rstore profile rollback -p {shared} || test $? = 2"),
            6 => "rstore gc --keep 2".to_owned(),
            7 => "rstore gc --keep 1 --build-inputs".to_owned(),
            _ => "rstore verify".to_owned(),
        };
        // Whatever the others did meanwhile, what this one has rooted still runs.
        let rooted = format!(
            "for root in {own}/result s/profiles/{own}; do test ! -L $root || $root/bin/app; done"
        );
        let ran = site.sh(&format!("set -x; {rooted}; {script}"));
        assert_eq!(ran.status, Some(0), "{}{}", ran.stdout, ran.stderr);
        done += 1;
    }
    done
}

#[test]
fn eight_processes_build_pull_switch_and_collect_and_lose_nothing() {
    let seconds = std::env::var("RSTORE_TEST_SOAK").map_or(15, |text| text.parse().unwrap());
    let site = &site_with_cache(&WORDS);
    site.sh("rstore profile install .#app -p shared0; rstore profile install .#app -p shared1")
        .ok();
    let until = Instant::now() + Duration::from_secs(seconds);
    let operations: usize = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..8)
            .map(|me| scope.spawn(move || work(site, me, until)))
            .collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap())
            .sum()
    });
    site.sh("rstore gc --keep 1; rstore verify; for p in s/profiles/*; do $p/bin/app; done")
        .ok();
    let left = site.sh("find s -name '.tmp-*' -o -path 's/work/*' -o -path 's/roots/running/*'");
    assert_eq!(left.ok().stdout, "");
    println!("{operations} operations in {seconds} seconds");
}
