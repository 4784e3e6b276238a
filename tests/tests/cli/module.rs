use rstore_tests::{Site, module_systems, run};

use crate::SAY;

/// Runs `test` with each module system, on a site whose profile `p` has one generation.
pub fn with_each_system(test: impl Fn(&Site, &str, &dyn Fn(&str) -> rstore_tests::Ran)) {
    for (format, start) in module_systems() {
        let site = Site::new(SAY);
        site.rstore("profile install .#say -p p").ok();
        let publish = format!("module -p p --dir {format} --format {format}");
        test(&site, &publish, &|script| {
            site.sh(&format!("{start}; {script}"))
        });
    }
}

#[test]
fn unloading_restores_the_environment() {
    with_each_system(|site, publish, shell| {
        site.rstore(&format!("{publish} --library-path --easybuild"))
            .ok();
        let variables =
            "env | grep -Ev '^(_ModuleTable|_=|LOADEDMODULES=$|_LMFILES_=$|__LMOD_)' | sort";
        let ran = shell(&format!(
            "export ROCM_PATH=/other; {variables} > before
             module load p; say; test $ROCM_PATH = $HIP_PATH -a $LD_LIBRARY_PATH = $EBROOTSAY/lib
             module unload p; {variables} | diff before -"
        ));
        ran.ok().says("one");
        shell("module help p").says("GPU targets: gfx90a");
    });
}

#[test]
fn two_profiles_conflict_where_tcl_modules_has_no_families() {
    let [_, (_, start)] = module_systems();
    let ran = Site::new(SAY).sh(&format!(
        "for p in a b; do rstore profile install .#say -p $p; rstore module -p $p --dir tcl --format tcl; done
         sed -i 's/commands family/commands absent/' tcl/*/*
         {start}; module load a; module load b || true; echo first $LOADEDMODULES.
         module unload a; module load b; echo then $LOADEDMODULES."
    ));
    ran.ok().says("first a/1.0-g1.").says("then b/1.0-g1.");
}

#[test]
fn a_sites_text_stays_text() {
    let text = "it's \"a\" [exec touch hit] ]] ]==] {$HOME $(touch hit) `touch hit` \\n é";
    with_each_system(|site, publish, shell| {
        let mut command = site.command(publish);
        run(command.args(["--description", text, "--setenv", &format!("NOTE={text}")])).ok();
        shell("module help p").says(text);
        shell("module load p; printenv NOTE").ok().says(text);
        assert!(!site.path("hit").exists());
    });
}

#[test]
fn the_default_follows_the_profile_and_keeps_the_sites_choices() {
    with_each_system(|site, publish, shell| {
        let (dir, first, footer) = match publish.ends_with("lua") {
            true => (
                "lua/first/1.lua",
                "setenv('FIRST', 'yes')",
                "setenv('FOOT', 'yes')",
            ),
            false => (
                "tcl/first/1",
                "#%Module\nsetenv FIRST yes",
                "setenv FOOT yes",
            ),
        };
        site.sh(&format!("mkdir -p $(dirname {dir})")).ok();
        site.write(dir, first);
        site.write("footer", footer);
        site.rstore(&format!(
            "{publish} --version 9 --load first --footer footer"
        ))
        .ok();
        let loads = |module: &str| {
            shell(&format!("module load {module}; echo $(say) $FIRST $FOOT"))
                .ok()
                .stdout
        };
        site.rstore("profile install .#say -p p --set word=two")
            .ok();
        assert_eq!([loads("p"), loads("p/9-g2")], ["two yes yes\n"; 2]);
        assert_eq!(loads("p/9"), "one yes yes\n");
        site.rstore("profile rollback -p p").ok();
        assert_eq!(loads("p"), "one yes yes\n");
        site.rstore(&format!("{publish} --default 9-g2")).ok();
        assert_eq!(loads("p"), "two yes yes\n");
    });
}

#[test]
fn two_profiles_of_a_family_are_never_loaded_together() {
    with_each_system(|site, publish, shell| {
        site.rstore(publish).ok();
        site.rstore("profile install .#say .#other -p q").ok();
        site.rstore(&publish.replace("-p p", "-p q")).ok();
        let ran = shell("module load p; module load q || true; echo $LOADEDMODULES").ok();
        assert_eq!(ran.stdout.matches("-g1").count(), 1, "{ran:?}");
    });
}

#[test]
fn a_published_generation_lasts_until_it_is_removed_by_name() {
    with_each_system(|site, publish, shell| {
        site.rstore(publish).ok();
        site.rstore("profile install .#say -p p --set word=two")
            .ok();
        site.rstore("module retire p/1.0-g1").ok();
        site.rstore("gc --keep 1").ok();
        shell("module -t avail").says("1.0-g2").never_says("1.0-g1");
        shell("module load p/1.0-g1; say")
            .ok()
            .says("is retired")
            .says("one");

        site.rstore("module retire -p p 1.0-g1 --remove").ok();
        site.rstore("gc --keep 1")
            .ok()
            .says("-say")
            .says("retired generations p/1");
        shell("module load p/1.0-g1").exits(1);
        site.rstore("module retire p/7")
            .exits(2)
            .says("its versions are: 1.0-g2");
    });
}

#[test]
fn spack_and_easybuild_are_told_what_is_there() {
    let site = Site::new(SAY);
    site.rstore("profile install .#user").ok();
    assert_seen!(site, site.rstore("module --spack --easybuild --dir m").ok());
    assert_seen!(site, site.sh("cat m/default/.easybuild.cfg").ok());
}

#[test]
fn a_sites_own_file_is_never_overwritten() {
    let site = Site::new(SAY);
    site.rstore("profile install .#say").ok();
    site.sh("mkdir -p m/default; echo own > m/default/7.lua")
        .ok();
    site.rstore("module --dir m --version 7")
        .exits(1)
        .says("in the way");
    assert_eq!(site.read("m/default/7.lua"), "own\n");
    site.rstore("profile install .#other").ok();
    site.rstore("roots").ok().never_says("module");
}

#[test]
fn the_folder_is_remembered_and_the_default_is_not_retired_by_accident() {
    let site = Site::new(SAY);
    site.sh("rstore profile install .#say; rstore module --dir m --format tcl; rstore module --version 7; ls m/default/7").ok();
    site.rstore("module retire 7 --remove")
        .exits(2)
        .says("is the default");
    site.sh("rstore module --default 1.0-g1; rstore module retire 7 --remove")
        .ok();
}
