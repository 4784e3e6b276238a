//! The scripts with which recipes unpack and patch their sources.

use rstore_tests::{Site, tool};

fn with_scripts() -> Site {
    tool("/usr/bin/python3", "python3");
    tool("/usr/bin/patch", "patch");
    tool("/usr/bin/zip", "zip");
    let site = Site::default();
    site.write(
        "unpack.py",
        include_str!("../../../derivations/recipes/lib/scripts/unpack.py"),
    );
    site.write(
        "apply.py",
        include_str!("../../../derivations/recipes/lib/scripts/apply_patches.py"),
    );
    site
}

const PROJECT: &str =
    "rm -rf p packed source; mkdir -p p/sub p/empty; echo new > p/sub/sign; echo hidden > p/.dot
    echo '#!/bin/sh' > p/run; chmod +x p/run; ln -s run p/link";

#[test]
fn every_usual_shape_of_source_gives_the_same_tree() {
    let site = with_scripts();
    for pack in [
        "cp -r p packed",
        "tar -czf packed p",
        "tar -cJf packed ./p",
        "tar -cf packed -C p .",
        "tar -cf packed -C p sub empty .dot run link",
        "touch README ._p; tar -cf packed p README ._p",
        "tar -cf packed --mode=a-w p",
        "zip -qry packed.zip p; mv packed.zip packed",
        "mkdir -p __MACOSX/p; zip -qry packed.zip p __MACOSX; mv packed.zip packed",
        "(cd p; zip -qry ../packed.zip .); mv packed.zip packed",
    ] {
        site.sh(&format!(
            "{PROJECT}; {pack}; python3 unpack.py packed source --signs sub/sign
             diff -r --no-dereference p source; source/run; touch source/sub/more; echo >> source/.dot"
        ))
        .ok();
    }
    // The only folder is the source's own, not a top folder.
    site.sh("tar -cf one -C p sub; python3 unpack.py one source --signs sub/sign; test -e source/sub/sign")
        .ok();
    site.sh("mkdir p/empty/sub; touch p/empty/sub/f; tar -cf some ./p; python3 unpack.py some source --signs sub/sign --only sub
             test \"$(ls -A source)\" = sub; grep new source/sub/sign")
        .ok();
}

#[test]
fn a_source_that_cannot_be_read_as_meant_is_refused_by_name() {
    let site = with_scripts();
    for (pack, cause) in [
        ("cp -r p old; tar -cf packed p old", "top folders (old, p)"),
        ("tar -cf packed -T /dev/null", "it is empty"),
        ("echo '<html>' > packed", "a tar archive or a zip file"),
        ("tar -cz p | head -c 99 > packed", "cannot be unpacked"),
        ("zip -qr - p | head -c 99 > packed", "cannot be read"),
        ("(cd p; zip -q - ../unpack.py) > packed", "lies outside it"),
    ] {
        site.sh(&format!(
            "{PROJECT}; {pack}; python3 unpack.py packed source --signs sub/sign"
        ))
        .exits(1)
        .says("packed: error: ")
        .says(cause);
    }
}

#[test]
fn make_keeps_what_was_generated_and_not_what_was_compiled() {
    tool("/usr/bin/make", "make");
    with_scripts()
        .sh(r"mkdir p; echo > p/configure; echo > p/configure.ac; echo > p/a.c; cp /bin/true p/a.o
              touch -d yesterday p/configure p/a.c; printf 'configure: configure.ac\n\tfalse\n' > p/Makefile
              tar -cf packed p; python3 unpack.py packed source; cd source; make -q configure; make -n a.o")
        .ok()
        .says("-c -o a.o a.c");
}

const FIX: &str = "Why.\n\n--- a/f\n+++ b/f\n@@ -1,4 +1,4 @@\n one\n\n-two\n+2\n three\n";
const BEFORE: &str = "one\n\ntwo\nthree\n";
const AFTER: &str = "one\n\n2\nthree\n";

/// The file after the patch, or the refusal.
fn patched(site: &Site, file: &str, patch: &str) -> Result<String, String> {
    site.write("given", file);
    site.write("0-my-fix.patch", patch);
    let ran =
        site.sh("rm -rf s; mkdir s; cp given s/f; cd s; python3 ../apply.py ../0-my-fix.patch");
    if let Some(refusal) = ran.stderr.strip_prefix("my-fix.patch: error: ") {
        assert_eq!(ran.status, Some(1));
        return Err(refusal.to_owned());
    }
    ran.ok();
    Ok(site.read("s/f"))
}

#[test]
fn a_patch_applies_however_it_was_saved_and_keeps_the_files_line_ends() {
    let site = with_scripts();
    let crlf = |text: &str| text.replace('\n', "\r\n");
    let bare = FIX.trim_start_matches("Why.\n\n");
    let (head, hunk) = FIX.split_at(FIX.find(" one").unwrap());
    for saved in [
        FIX.to_owned(),
        crlf(FIX),
        format!("\u{feff}{bare}"),
        FIX.trim_end().to_owned(),
        crlf(FIX).trim_end().to_owned(),
    ] {
        assert_eq!(patched(&site, BEFORE, &saved), Ok(AFTER.into()));
        assert_eq!(patched(&site, &crlf(BEFORE), &saved), Ok(crlf(AFTER)));
    }
    let by_git = format!("{head}{}", crlf(&hunk.replace("\n\n", "\n \n")));
    assert_eq!(patched(&site, &crlf(BEFORE), &by_git), Ok(crlf(AFTER)));
    let to_lf = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-one\r\n+one\n";
    assert_eq!(patched(&site, "one\r\n", to_lf), Ok("one\n".into()));
    let no_end =
        crlf("--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-a\n+b\n c\n\\ No newline at end of file\n");
    assert_eq!(patched(&site, "a\r\nc", &no_end), Ok("b\r\nc".into()));
    let moved = patched(
        &site,
        &format!("new\n{BEFORE}end\n"),
        &FIX.replace(" one\n", "").replace("1,4", "2,3"),
    );
    assert_eq!(moved, Ok(format!("new\n{AFTER}end\n")));
}

#[test]
fn a_patch_that_does_not_fit_exactly_is_refused_by_name() {
    let site = with_scripts();
    let header = "--- a/f\n+++ b/f\n";
    let middle = format!("{header}@@ -2,3 +2,3 @@\n a\n-b\n+B\n c\n");
    let creates = "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+new\n";
    for (file, patch, cause) in [
        (AFTER, FIX, "already applied"),
        ("0\na\nB\nc\n1\na\nb\nc\n2\n", &middle, "already applied"),
        (
            "a\nnew\n",
            &format!("{header}@@ -1,0 +2 @@\n+new\n"),
            "already applied",
        ),
        ("new\n", creates, "already applied"),
        ("other\n", creates, "does not fit"),
        ("0\nx\nb\nc\n1\n", &middle, "fuzz is refused"),
        (BEFORE, &FIX.replace("/f", "/absent"), "does not fit"),
        (BEFORE, "<html>\n", "does not fit"),
        (BEFORE, "", "is empty"),
    ] {
        let refusal = patched(&site, file, patch).unwrap_err();
        assert!(refusal.contains(cause), "{patch}: {refusal}");
    }
}
