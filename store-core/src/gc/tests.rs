//! What the collector chooses, in a store of one-file objects.

use std::time::Duration;

use crate::{Claim, GivenOptions, Manifest, Member, ObjectId, Policy, SlurmJob, Store, disk};

/// A profile `p` with the generations 1 to 4, each of one object.
struct Site {
    folder: tempfile::TempDir,
    store: Store,
    members: Vec<ObjectId>,
}

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("s")).unwrap();
        let (file, mut members) = (folder.path().join("tree/file"), Vec::new());
        let tree = file.parent().unwrap();
        std::fs::create_dir(tree).unwrap();
        for version in 1..=4 {
            std::fs::write(&file, [version; 1 << 16]).unwrap();
            // Apart, so that what it holds is given up with it.
            let store = Store::open(store.layout().root()).unwrap();
            let manifest = Manifest::of_tree(tree, "a".parse().unwrap()).unwrap();
            let id = store.publisher().add(&manifest, tree).unwrap();
            let member = Member::of(&store, id.clone(), None).unwrap();
            let profile = store.lock_profile("p".parse().unwrap()).unwrap();
            profile
                .install(vec![member], &GivenOptions::new(), "")
                .unwrap();
            members.push(id);
        }
        Self {
            folder,
            store,
            members,
        }
    }

    /// The generations that would be retired. Their members must go, and no others.
    fn retires(&self, policy: Policy<'_>) -> Vec<u32> {
        let planned = self.store.collector().plan_collection(&policy).unwrap();
        let retired = Vec::from_iter(planned.retired.iter().map(|(_, number)| *number));
        for (number, id) in (1..).zip(&self.members) {
            assert_eq!(
                planned.objects.contains(id),
                retired.contains(&number),
                "{number}"
            );
        }
        retired
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        disk::remove_tree(self.folder.path()).unwrap();
    }
}

fn keep(count: usize) -> Policy<'static> {
    Policy {
        keep: Some(count),
        ..Policy::default()
    }
}

#[test]
fn a_generation_goes_only_if_every_limit_that_is_given_allows_it() {
    let (site, hour) = (Site::new(), Duration::from_secs(3600));
    assert!(site.retires(Policy::default()).is_empty());
    assert_eq!(site.retires(keep(0)), [1, 2, 3]);
    assert_eq!(
        site.retires(Policy {
            max_size: Some(0),
            ..keep(3)
        }),
        [1]
    );
    assert!(
        site.retires(Policy {
            max_size: Some(1 << 30),
            ..keep(1)
        })
        .is_empty()
    );
    assert!(
        site.retires(Policy {
            older_than: Some(hour),
            ..keep(1)
        })
        .is_empty()
    );
    assert!(
        site.retires(Policy {
            grace: hour,
            ..keep(1)
        })
        .is_empty()
    );
}

#[test]
fn the_way_back_is_kept_before_what_is_newer() {
    let site = Site::new();
    site.store
        .lock_profile("p".parse().unwrap())
        .unwrap()
        .switch(1)
        .unwrap();
    site.store
        .lock_profile("p".parse().unwrap())
        .unwrap()
        .switch(2)
        .unwrap();
    assert_eq!(site.retires(keep(2)), [3, 4]);
    assert_eq!(
        site.retires(Policy {
            max_size: Some(0),
            ..Policy::default()
        }),
        [3, 4]
    );
}

#[test]
fn a_lease_keeps_its_generation_until_its_time_or_its_job_has_ended() {
    let site = Site::new();
    let now = site.store.now().unwrap();
    let claims = [
        Claim::Lease(now - 30 * 86_400),
        Claim::Lease(now + 3600),
        Claim::Job(SlurmJob::new("7".into(), None)),
    ];
    for (id, claim) in site.members.iter().zip(&claims) {
        site.store.roots().claim(id, claim).unwrap();
    }
    assert_eq!(site.retires(keep(1)), [1]);
    assert_eq!(
        site.retires(Policy {
            job_has_ended: Box::new(|job| job.id == "7"),
            ..keep(1)
        }),
        [1, 3]
    );
}
