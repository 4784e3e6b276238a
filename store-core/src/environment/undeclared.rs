//! What a ROCm gets that declares nothing: the first rstore's generations, and what its recipes
//! build. Users' scripts rely on these, so they stay as they are.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Environment, Setting};

const ROCM: [(&str, &str); 3] = [
    ("family", "rocm"),
    ("env.ROCM_PATH", "$prefix"),
    ("env.HIP_PATH", "$prefix"),
];

/// The first rstore took every generation for a ROCm.
pub(super) fn rocm() -> Environment {
    let mut environment = Environment::default();
    for (key, value) in ROCM {
        environment.declare(key, value).expect("these are valid");
    }
    environment
}

pub(super) fn implied_by(
    meta: &BTreeMap<String, String>,
    tree: &Path,
) -> &'static [(&'static str, &'static str)] {
    let declares = |key: &String| key == "family" || key.starts_with("env.");
    let is_rocm = ["bin/hipcc", "amdgcn/bitcode"]
        .iter()
        .any(|sign| tree.join(sign).exists());
    match is_rocm && !meta.keys().any(declares) {
        true => &ROCM,
        false => &[],
    }
}

/// Nothing without a `rocm.pc`, which only a whole SDK has.
pub(super) fn cray(prefix: &str) -> Vec<Setting> {
    let text =
        std::fs::read_to_string(format!("{prefix}/lib/pkgconfig/rocm.pc")).unwrap_or_default();
    let Some(version) = text.lines().find_map(|line| line.strip_prefix("Version:")) else {
        return Vec::new();
    };
    let version = version.trim();
    let series: Vec<&str> = version.split('.').take(2).collect();
    let headers = ["", "/hip", "/rocprofiler", "/roctracer"]
        .map(|folder| format!("{prefix}/include{folder}"));
    let headers = headers.iter().filter(|folder| Path::new(folder).is_dir());
    let headers: String = headers.map(|folder| format!("-I{folder} ")).collect();
    let link = format!("-L{prefix}/lib -Wl,--disable-new-dtags,-rpath,{prefix}/lib -lamdhip64");
    let values = [
        ("CRAY_ROCM_VERSION", version),
        ("CRAY_ROCM_DIR", prefix),
        ("CRAY_ROCM_PREFIX", prefix),
        (
            "CRAY_ROCM_INCLUDE_OPTS",
            &format!("{headers}-D__HIP_PLATFORM_AMD__"),
        ),
        ("CRAY_ROCM_POST_LINK_OPTS", &link),
        ("CRAYPE_LINK_TYPE", "dynamic"),
        ("XTPE_LINK_TYPE", "dynamic"),
    ];
    let lists = [
        Setting::Prepend("CRAY_LD_LIBRARY_PATH".into(), format!("{prefix}/lib")),
        Setting::Prepend("PE_PRODUCT_LIST".into(), "CRAY_ROCM".to_owned()),
        Setting::Prepend(
            "PE_PKGCONFIG_LIBS".into(),
            format!("rocm-{}", series.join(".")),
        ),
    ];
    let values = values.map(|(name, value)| Setting::Set(name.to_owned(), value.to_owned()));
    values.into_iter().chain(lists).collect()
}
