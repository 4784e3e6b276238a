//! What pushes, pulls, archives and collections do to records.

use std::time::{Duration, SystemTime};

use super::*;
use crate::cache::record::{Record, build_file, object_file, pushed_file};
use crate::{BuildKey, DerivationHash, Image, Realisation};

fn key() -> BuildKey {
    BuildKey::of(&1)
}

fn realise(store: &Store, id: &ObjectId, marks: Option<&str>) {
    let mut made = Realisation::new(DerivationHash::of(&1), key());
    made.meta
        .extend(marks.map(|marks| ("rstore:marks".into(), marks.into())));
    store.records().record_realisation(id, &made).unwrap();
}

impl Site {
    fn build(&self, store: &Store, text: &str) -> ObjectId {
        let id = self.add(store, text);
        store.records().record_build(key(), &id).unwrap();
        realise(store, &id, None);
        id
    }

    fn build_fresh(&self, store: &Store, text: &str) -> ObjectId {
        let id = self.build(store, text);
        store.records().renew_marks(&id, key()).unwrap();
        store.records().replace_build(key(), &id).unwrap();
        id
    }

    /// To this rstore, and to one that takes the first record and knows of no replacements.
    #[track_caller]
    fn says(&self, id: &ObjectId) {
        let cache = self.cache();
        assert_eq!(cache.built(key()).unwrap().as_ref(), Some(id));
        let first = cache.read_record(&build_file(key()), &cache.trusted);
        assert_eq!(first.unwrap().and_then(Record::output).as_ref(), Some(id));
    }

    fn carry(&self, from: &Store, id: &ObjectId, to: &Store) {
        let archive = self.path("archive");
        from.archives()
            .export(&[(id.clone(), None)], &self.keys[0], &archive)
            .unwrap();
        to.archives()
            .import(&archive, vec![self.keys[0].public()])
            .unwrap();
    }
}

#[test]
fn a_replacement_reaches_the_cache_and_its_readers_and_outlasts_stale_pushes() {
    for (mender, signer) in [("stale", 0), ("new", 0), ("new", 1)] {
        let site = Site::new();
        let [stale, reader, own, mender] =
            ["stale", "reader", "own", mender].map(|it| site.store(it));
        let bad = site.build(&stale, "bad");
        site.push(&stale, &bad, 0).unwrap();
        reader.records().adopt_build(key(), &bad).unwrap();
        let other = site.build(&own, "other");

        let good = site.build_fresh(&mender, "good");
        site.push(&mender, &good, signer).unwrap();
        site.says(&good);
        for signer in [0, 1] {
            site.push(&stale, &bad, signer).unwrap();
            site.push(&own, &other, signer).unwrap();
            site.says(&good);
        }
        assert_eq!(
            site.cache().correct(&reader).unwrap(),
            [(bad, good.clone())]
        );
        assert_eq!(reader.records().built(key()).unwrap(), Some(good));
        assert_eq!(site.cache().correct(&own).unwrap(), []);
    }
}

#[test]
fn a_replacement_can_be_replaced_and_beats_a_record_written_over_it() {
    let site = Site::new();
    let (store, reader) = (site.store("store"), site.store("reader"));
    let first = site.build(&store, "first");
    site.push(&store, &first, 0).unwrap();
    reader.records().adopt_build(key(), &first).unwrap();
    for text in ["second", "first", "third"] {
        let id = site.build_fresh(&store, text);
        site.push(&store, &id, 0).unwrap();
        site.says(&id);
        site.cache().correct(&reader).unwrap();
        assert_eq!(reader.records().built(key()).unwrap(), Some(id));
    }
    // As a stale store with an earlier rstore would.
    let stale = Record::Build {
        key: key(),
        output: first,
    };
    site.cache().write_record(&stale, &site.keys[0]).unwrap();
    assert_eq!(
        site.cache().built(key()).unwrap(),
        store.records().built(key()).unwrap()
    );
}

#[test]
fn only_a_trusted_key_replaces_a_record() {
    let site = Site::new();
    let (store, stranger) = (site.store("store"), site.store("stranger"));
    let first = site.build(&store, "first");
    site.push(&store, &first, 0).unwrap();
    site.push(&stranger, &site.build_fresh(&stranger, "theirs"), 1)
        .unwrap();
    let mut cache = site.cache();
    cache.trusted.pop();
    assert_eq!(cache.correct(&store).unwrap(), []);
    assert_eq!(cache.built(key()).unwrap(), Some(first));
}

#[test]
fn an_archive_carries_a_replacement_which_an_older_one_does_not_undo() {
    let site = Site::new();
    let [store, stale, far] = ["store", "stale", "far"].map(|name| site.store(name));
    let [bad, _] = [&store, &stale].map(|store| site.build(store, "bad"));
    site.carry(&store, &bad, &far);
    let good = site.build_fresh(&store, "good");
    site.carry(&store, &good, &far);
    site.carry(&stale, &bad, &far);
    assert_eq!(far.records().built(key()).unwrap(), Some(good));
}

#[test]
fn marks_travel_until_a_build_from_nothing_gives_the_same() {
    let site = Site::new();
    let marks = |store: &Store, id: &ObjectId| {
        let made = store
            .records()
            .realisations(id)
            .unwrap()
            .into_values()
            .next();
        made.unwrap().meta.remove("rstore:marks")
    };
    let pushed = |store: &Store, id: &ObjectId| {
        site.push(store, id, 0).unwrap();
        let reader = site.store(&disk::random_name());
        site.pull(&reader, id).unwrap();
        marks(&reader, id)
    };
    let (store, far) = (site.store("store"), site.store("far"));
    let id = site.build(&store, "text");
    assert_eq!(pushed(&store, &id), None);
    realise(&store, &id, Some("edited"));
    assert_eq!(pushed(&store, &id).as_deref(), Some("edited"));
    site.carry(&store, &id, &far);
    assert_eq!(marks(&far, &id).as_deref(), Some("edited"));
    realise(&store, &id, None);
    assert_eq!(pushed(&store, &id).as_deref(), Some("edited"));
    site.build_fresh(&store, "text");
    assert_eq!(pushed(&store, &id), None);
}

#[test]
fn pushing_an_old_object_again_saves_it_from_the_next_collection() {
    let (site, day) = (Site::new(), Duration::from_secs(86_400));
    let store = site.store("store");
    let ids = ["kept", "again", "old"].map(|text| site.add(&store, text));
    for id in &ids {
        site.push(&store, id, 0).unwrap();
        for file in [object_file(id), pushed_file(id)] {
            let file = fs::File::open(site.path("cache").join(file)).unwrap();
            file.set_modified(SystemTime::now() - 3 * day).unwrap();
        }
    }
    site.push(&store, &ids[1], 0).unwrap();
    let retired = site.cache().collect(&ids[..1], day, false).unwrap();
    assert_eq!(retired.objects, ids[2..]);
    assert!(!site.path("cache").join(pushed_file(&ids[2])).exists());
}

#[test]
fn a_key_that_is_in_the_store_does_not_leave_it() {
    let site = Site::new();
    let store = site.store("store");
    let bare = site.add(&store, site.keys[0].digits());
    // As an earlier rstore took one in.
    let mut tree = crate::MemoryTree::new("recipes".parse().unwrap());
    let text = fs::read(site.path("second.secret")).unwrap();
    tree.add_file(Default::default(), text.into(), false);
    let whole = store
        .publisher()
        .add(&tree.manifest, &site.path("second.secret"))
        .unwrap();
    let archive = store.archives().export(
        &[(whole.clone(), None)],
        &site.keys[0],
        &site.path("archive"),
    );
    let image = Image::new(&store, std::slice::from_ref(&whole), "/opt".as_ref()).map(drop);
    for result in [
        site.push(&store, &bare, 0),
        site.push(&store, &whole, 0),
        archive,
        image,
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains("it holds a secret key"), "{error}");
    }
    assert!(!site.path("cache/packs").exists());
}

#[test]
fn an_archive_that_grows_too_much_is_refused_by_its_limit() {
    let site = Site::new();
    let (file, size) = (fs::File::create(site.path("archive")).unwrap(), 65 << 20);
    let mut tar = tar::Builder::new(zstd::Encoder::new(file, 1).unwrap().auto_finish());
    let mut header = tar::Header::new_gnu();
    header.set_size(size as u64);
    tar.append_data(&mut header, "format", &*vec![0; size])
        .unwrap();
    drop(tar);
    let imported = site
        .store("store")
        .archives()
        .import(&site.path("archive"), Vec::new());
    let error = imported.unwrap_err().to_string();
    assert!(error.contains("4 times its size, plus 64 MiB"), "{error}");
}
