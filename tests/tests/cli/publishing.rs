//! What users of a published profile can rely on.

use rstore_tests::{Site, module_systems, tool};

use crate::SAY;
use crate::module::with_each_system;

#[test]
fn a_module_without_rocm_leaves_the_sdks_loaded() {
    with_each_system(|site, publish, shell| {
        site.sh(&format!(
            "rstore {publish}; rstore profile install .#other -p q; rstore {}",
            publish.replace("-p p", "-p q")
        ))
        .ok();
        shell("module load p; sdk=$ROCM_PATH; module load q; test $ROCM_PATH = $sdk -a $HIP_PATH = $sdk; say
               unset RSTORE_ROOT; rstore lease -p q --for 1h")
            .ok()
            .says("generation 1 of q");
    });
}

#[test]
fn a_declared_value_stays_text_and_two_values_clash() {
    let site = Site::new(
        r#"
        text = "it's \"a\" $HOME `touch hit` \\n !x  {y} * in $prefix"
        def declaring(name, meta):
            return make(name, "echo > $out/" + name, meta = meta)
        return {"a": declaring("a", {"env.NOTE": text, "path.LIST": "$prefix/a"}),
                "b": declaring("b", {"path.LIST": "$prefix/b"}), "c": declaring("c", {"env.NOTE": "other"})}
        "#,
    );
    let prefix = site
        .rstore("profile install .#a .#b")
        .path()
        .display()
        .to_string();
    let expected = format!(
        "it's \"a\" $HOME `touch hit` \\n !x  {{y}} * in {prefix}\n{prefix}/a:{prefix}/b:/z\n"
    );
    let (report, tcsh) = (
        "printenv NOTE; printenv LIST",
        tool("/usr/bin/tcsh", "tcsh"),
    );
    for script in [
        format!("eval \"$(rstore env)\"; {report}"),
        format!("rstore run -- sh -c '{report}'"),
        format!("rstore env --shell csh > lines; {tcsh} -fc 'eval \"`cat lines`\"; {report}'"),
    ] {
        let ran = site.sh(&format!("export LIST=/z; {script}"));
        assert_eq!(ran.ok().stdout, expected, "{script}");
    }
    site.rstore("env").ok().never_says("ROCM_PATH");
    site.rstore("profile install .#c")
        .exits(2)
        .says("c: env.NOTE")
        .says("another member");
}

#[test]
fn a_rocm_from_recipes_that_declare_nothing_still_gets_its_variables() {
    let site = Site::new(r#"return {"a": make("a", "mkdir -p $out/amdgcn/bitcode")}"#);
    site.sh("rstore profile install .#a; rstore run -- printenv ROCM_PATH HIP_PATH")
        .ok();
}

#[test]
fn a_version_keeps_its_content_until_it_is_removed() {
    with_each_system(|site, publish, shell| {
        let loads = |module: &str| shell(&format!("module load {module}; say")).ok().stdout;
        site.sh(&format!(
            "rstore {publish} --version 6-g2; rstore {publish} --version 6"
        ))
        .ok();
        site.rstore("profile install .#say -p p --set word=two")
            .ok();
        let again = site.rstore(&format!("{publish} --version 6")).exits(2);
        again.says("p/6 was published as generation 1");
        assert_eq!(
            ["p/6", "p/6-g2", "p"].map(loads),
            ["one\n", "one\n", "two\n"]
        );
        site.sh(&format!(
            "rstore module retire p/6 --remove; rstore {publish} --version 6"
        ))
        .ok();
        assert_eq!(loads("p/6"), "two\n");
    });
}

#[test]
fn another_store_changes_none_of_a_stores_modules() {
    let site = Site::new(SAY);
    site.sh(
        "rstore profile install .#say; rstore module --dir m --version 6; cp -a m before
             rstore profile install .#say --set word=two --store trial",
    )
    .ok();
    for flags in ["--version 6", "--version 7", "--format tcl"] {
        let ran = site.rstore(&format!("module --store trial --dir m {flags}"));
        ran.exits(1).says("another store published it");
    }
    let anew = "chmod -R u+w s; rm -r s; rstore profile install .#say --set word=two; rstore module --dir m --version 6";
    site.sh(anew).exits(1).says("another store published it");
    site.sh("diff -r m before").ok();
}

#[test]
fn an_empty_generation_is_not_published() {
    with_each_system(|site, publish, shell| {
        site.sh(&format!("rstore {publish}; rstore profile install .#say -p p --set word=two; rstore profile rollback -p p")).ok();
        site.rstore("profile remove say -p p")
            .ok()
            .says("stays p/1.0-g1");
        site.rstore(publish).exits(2).says("is empty");
        assert_eq!(shell("module load p; say").ok().stdout, "one\n");
    });
}

#[test]
fn a_profile_keeps_its_options_until_told_otherwise() {
    let site = Site::new(SAY);
    site.sh("mkdir plain; cp -a tools plain; sed 's/, \"word\": \"one\"//; s/options.word/1/' rstore.star > plain/rstore.star").ok();
    let after = |command: &str| {
        let generation = site.rstore(&format!("profile {command} --json")).json();
        let say = generation["members"].as_array().unwrap().last().unwrap();
        format!(
            "{} {}",
            say["gfx"],
            site.read("s/profiles/default/share/word").trim()
        )
    };
    for (command, expected) in [
        (
            "install .#say --gfx MI300X --set word=two",
            r#"["gfx942"] two"#,
        ),
        ("install plain#other", r#"["gfx942"] two"#),
        ("remove other", r#"["gfx942"] two"#),
        ("install .#say --set word=three", r#"["gfx942"] three"#),
        ("install .#say --gfx gfx1100", r#"["gfx1100"] three"#),
        ("rollback", r#"["gfx942"] three"#),
        ("install .#say", r#"["gfx942"] three"#),
        ("install .#say --reset", r#"["gfx90a"] one"#),
        ("install .#say", r#"["gfx90a"] one"#),
    ] {
        assert_eq!(after(command), expected, "{command}");
    }
}

#[test]
fn several_profiles_are_versions_of_one_module() {
    with_each_system(|site, publish, shell| {
        let loads = |module: &str| shell(&format!("module load {module}; say")).ok().stdout;
        let second = publish.replace("-p p", "-p q");
        site.rstore("profile install .#say -p q --set word=two")
            .ok();
        site.rstore(&format!("{publish} --name sdk --version 6"))
            .ok();
        site.rstore(&format!("{second} --name sdk --version 6"))
            .exits(2)
            .says("a version of the profile p");
        site.rstore(&format!("{second} --name sdk --version 7"))
            .ok();
        site.rstore("profile install .#say -p q --set word=three")
            .ok();
        assert_eq!(
            ["sdk", "sdk/7", "sdk/7-g2"].map(loads),
            ["one\n", "two\n", "three\n"]
        );
        site.rstore("module retire sdk/6")
            .exits(2)
            .says("is the default");
        site.sh("rstore module -p q --default current; rstore module retire sdk/6; rstore profile rollback -p q").ok();
        assert_eq!(loads("sdk"), "two\n");
        shell("module -t avail").says("sdk/7").never_says("sdk/6");
        site.rstore("module -p q --name other")
            .exits(2)
            .says("is published as sdk");
    });
}

#[test]
fn retiring_breaks_nothing_where_tcl_modules_can_hide_nothing() {
    let [_, (_, start)] = module_systems();
    let ran = Site::new(SAY).sh(&format!(
        "rstore profile install .#say; rstore module --dir tcl --format tcl
         rstore profile install .#say --set word=two; rstore module retire 1.0-g1
         sed -i 's/module-hide/absent/g' tcl/default/.modulerc; {start}; module load default; say"
    ));
    ran.ok().says("two").never_says("ERROR");
}

#[test]
fn lmods_system_cache_hides_no_switch() {
    let [(_, start), _] = module_systems();
    let site = Site::new(SAY);
    let rc = format!(
        "scDescriptT = {{{{dir = {:?}, timestamp = {:?}}}}}",
        site.path("cache"),
        site.path("stamp")
    );
    site.write("lmodrc.lua", rc);
    let ran = site.sh(&format!(
        "{start}; export LMOD_RC=$PWD/lmodrc.lua LMOD_CACHED_LOADS=yes; unset LMOD_IGNORE_CACHE
         rstore profile install .#say; rstore module --dir lua; mkdir cache; touch -d '2 hours ago' stamp
         $(dirname $LMOD_CMD)/spider -o spiderT $MODULEPATH > cache/spiderT.lua; touch -d '1 hour ago' cache/*
         rstore profile install .#say --set word=two; module load default; echo gives $(say)"
    ));
    ran.ok().says("gives two");
}

#[test]
fn a_generation_that_recorded_no_options_keeps_those_of_its_command() {
    let site = Site::new(SAY);
    site.sh(r#"rstore profile install .#say .#other --gfx=MI300X --set 'word=t w o'; rstore profile remove other
               sed -i 's/"options"/"unknown"/' s/generations/default/?.json; rstore profile install .#say"#)
        .ok()
        .says("keeps gfx=gfx942 and word=t w o");
}

#[test]
fn a_credential_is_neither_kept_nor_silently_dropped() {
    let site = Site::new(r#"return {"a": make("a", "true")}"#);
    site.rstore("profile install .#a --set word=https://me:sesame@files.example.invalid/a")
        .ok();
    site.sh("cat s/generations/default/*.json")
        .ok()
        .never_says("sesame");
    site.rstore("profile install .#a")
        .exits(2)
        .says("--set word=");
}

#[test]
fn the_stacks_declarations_give_spack_its_targets_and_cray_its_variables() {
    let site = Site::new(
        r#"
        meta = declarations(version = "6.4.1", gfx = options.gfx, is_whole = True)
        return {"a": make("a", "mkdir $out/lib; touch $out/lib/librocblas.so $out/lib/libhipblas.so", meta = meta)}
        "#,
    );
    let recipes = site.read("rstore.star");
    site.write(
        "rstore.star",
        format!("load('@rocm//lib/site_tools.star', 'declarations')\n{recipes}"),
    );
    site.rstore("profile install .#a --gfx gfx90a:sramecc+:xnack-,gfx942:xnack+,gfx11-generic")
        .ok();
    site.rstore("module --dir lua --cray --library-path --spack")
        .ok()
        .says(r#""rocblas@6.4.1 amdgpu_target=gfx90a:xnack-,gfx942""#)
        .says(r#""hipblas@6.4.1 +rocm amdgpu_target=gfx90a:xnack-,gfx942""#)
        .never_says("rocfft");
    let [(_, lmod), _] = module_systems();
    site.sh(&format!(
        "{lmod}; mkdir lua/rocm; echo > lua/rocm/6.2.lua; module load default
         test $HIP_LIB_PATH = $ROCM_PATH/lib -a $LD_LIBRARY_PATH = $HIP_LIB_PATH -a -z \"$CRAYPE_LINK_TYPE\"
         module unload default; module load rocm; module load default || true; echo loaded $LOADEDMODULES."
    ))
    .ok()
    .says("loaded rocm/6.2.");
}

#[test]
fn a_version_that_two_profiles_publish_is_removed_only_from_the_one_named() {
    let site = Site::new(SAY);
    site.sh("for p in a b; do rstore profile install .#say -p $p; rstore module -p $p --dir m$p --name say --version 1
             rstore profile install .#other -p $p; done").ok();
    site.rstore("module retire say/1 --remove")
        .exits(2)
        .says("by a and by b");
    site.rstore("module retire say/1 --remove -p b").ok();
    site.rstore("module retire say/1 --remove -p b")
        .exits(2)
        .says("published by a");
    assert!(site.path("ma/say/1.lua").exists() && !site.path("mb/say/1.lua").exists());
}
